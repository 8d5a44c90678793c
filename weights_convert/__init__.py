"""Other projects' weight files and key names."""
