"""One function for each asset: it fingerprints the inputs and, on a miss, calls the code that does the work."""
