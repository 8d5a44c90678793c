"""This is the PyTorch reference. `ms_impl` mirrors it file for file."""
