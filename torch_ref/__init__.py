"""The PyTorch reference. `ms_impl` mirrors it file for file."""
