"""This is the MindSpore implementation. It mirrors `torch_ref` file for file."""
