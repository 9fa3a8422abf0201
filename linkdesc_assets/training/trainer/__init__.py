"""Training any model on an encoder: steps, ranks, validation and checkpoints."""
