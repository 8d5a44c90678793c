"""These are the jobs behind the commands, with one file for each."""
