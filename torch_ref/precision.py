"""Activations may travel in 16 bits, but sums are taken in float32. These move between the two."""

import torch
from torch import Tensor


def widened(x: Tensor) -> Tensor:
    """Return a tensor in float32, unless it is wider already."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def matched(x: Tensor, like: Tensor) -> Tensor:
    """Return a tensor in the type of `like`."""
    return x if x.dtype == like.dtype else x.to(like.dtype)
