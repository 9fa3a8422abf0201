"""Spans of text: their marks, their windows, and the characters that do not show."""
