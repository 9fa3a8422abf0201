"""For each asset a function that gives its recipe: its place, its inputs, and the code to call when they change."""
