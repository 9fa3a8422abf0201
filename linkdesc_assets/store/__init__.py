"""Fingerprints, atomic writes and table schemas."""
