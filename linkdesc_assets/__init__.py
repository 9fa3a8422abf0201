"""Say what a word means where it stands, in any language."""
