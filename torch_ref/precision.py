"""Moving between 16 bits, in which activations may travel, and float32, in which sums are taken."""

import torch
from torch import Tensor


def widened(x: Tensor) -> Tensor:
    """In float32, unless it is wider already."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def matched(x: Tensor, like: Tensor) -> Tensor:
    """In the type of `like`."""
    return x if x.dtype == like.dtype else x.to(like.dtype)
