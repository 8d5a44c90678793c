"""This package runs trained networks over clips, and exports them."""
