"""This package declares the settings, names their presets, and checks the values given."""
