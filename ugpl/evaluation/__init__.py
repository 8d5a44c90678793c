"""This package scores maps against masks."""
