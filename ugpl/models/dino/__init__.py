"""The `dino` saliency network is a small head on a frozen DINOv2. It looks at a frame twice."""
