"""Using a trained model: the Describer and its parts."""
