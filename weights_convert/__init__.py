"""This package reads and writes other projects' weight files and key names."""
