"""The concepts, the datasets, and samples of their rows."""
