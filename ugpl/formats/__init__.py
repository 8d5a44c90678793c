"""This package reads and writes ugpl's own files: checkpoints, run records and manifests."""
