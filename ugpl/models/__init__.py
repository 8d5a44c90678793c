"""Each kind of network has a folder here, with its spec and its task. See docs/extending.md."""
