"""Wikimedia mirrors, dumps, wikitext and titles. Nothing here imports torch."""
