"""Datasets, the student model, its losses and its training."""
