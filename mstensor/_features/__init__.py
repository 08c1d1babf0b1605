"""Features built on the public tensor and its functions."""
