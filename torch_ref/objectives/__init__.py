"""Each file here has one network's training losses, made from the equations in losses.py."""
