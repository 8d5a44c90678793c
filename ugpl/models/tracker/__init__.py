"""The tracker follows each object from its masks, on a frozen DINOv2. Its trained head ships."""
