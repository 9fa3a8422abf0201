"""The networks: the encoder, the student, pretrained models and devices."""
