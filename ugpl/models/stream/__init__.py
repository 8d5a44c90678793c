"""Pre-training teaches one RGB stream on still images. The later networks start from it."""
