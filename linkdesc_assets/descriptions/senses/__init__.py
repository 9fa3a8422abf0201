"""The default targets: WordNet senses, each of which stands for a few true words and a kind."""
