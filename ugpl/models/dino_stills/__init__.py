"""Pre-training teaches `dino`'s head on still images, with motion that is made up."""
