"""Moving between 16 bits, in which activations may travel, and float32, in which sums are taken."""

import mindspore as ms
from mindspore import Tensor, ops

cast = ops.Cast()  # far quicker to compile than astype


def widened(x: Tensor) -> Tensor:
    """In float32, unless it is wider already."""
    return cast(x, ms.float32) if x.dtype in (ms.float16, ms.bfloat16) else x


def matched(x: Tensor, like: Tensor) -> Tensor:
    """In the type of `like`."""
    return x if x.dtype == like.dtype else cast(x, like.dtype)
