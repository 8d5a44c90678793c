"""Running trained networks over clips."""
