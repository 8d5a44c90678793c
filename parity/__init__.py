"""This package checks that the two mirrors compute and train the same. See docs/parity.md."""
