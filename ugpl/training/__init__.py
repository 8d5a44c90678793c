"""This package has the stages of training, and the one loop that runs them."""
