"""Training a student: its batches, losses, calibration and tracking, on the one trainer."""
