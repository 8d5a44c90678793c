"""This package drives a mirror. Only NumPy arrays cross between it and the rest of the core."""
