"""Sentence pairs from Tatoeba, and the nouns that match in them."""
