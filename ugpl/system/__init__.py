"""This package deals with the host: its files, console, threads and signals."""
