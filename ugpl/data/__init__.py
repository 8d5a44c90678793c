"""Reading videos, frames, masks and flow, and making batches of them."""
