"""Activations may travel in 16 bits, but sums are taken in float32. These move between the two."""

import mindspore as ms
from mindspore import Tensor, ops

cast = ops.Cast()  # far quicker to compile than astype


def widened(x: Tensor) -> Tensor:
    """Return a tensor in float32, unless it is wider already."""
    return cast(x, ms.float32) if x.dtype in (ms.float16, ms.bfloat16) else x


def matched(x: Tensor, like: Tensor) -> Tensor:
    """Return a tensor in the type of `like`."""
    return x if x.dtype == like.dtype else cast(x, like.dtype)
