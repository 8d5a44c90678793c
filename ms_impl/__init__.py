"""The MindSpore implementation. It mirrors `torch_ref` file for file."""
