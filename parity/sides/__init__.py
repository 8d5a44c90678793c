"""This package runs a case in either mirror, and watches what it computes."""
