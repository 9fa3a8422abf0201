"""Targets of each kind: from the teacher, from PMI and from sentence pairs."""
