"""A bare ResNet is what a file of ImageNet weights holds. It is only converted and inherited."""
