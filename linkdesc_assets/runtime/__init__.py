"""Plumbing that every package shares: processes, progress bars, chunks and compressed files."""
