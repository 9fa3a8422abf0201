"""The transformer that every model reads with: packed batches, fast kernels, loading and saving."""
