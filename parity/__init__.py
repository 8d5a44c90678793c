"""Checks that the two mirrors compute and train the same. docs/parity.md explains how."""
