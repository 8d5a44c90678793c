"""This package checks a user's own checkpoint, on the user's own frames."""
