"""Concepts, the teacher, and the descriptions made from its answers."""
