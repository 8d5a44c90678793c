"""This package judges what a side computed, and reports the result."""
