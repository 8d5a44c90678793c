"""This package reads videos, frames, masks and flow. It knows nothing of any network."""
