"""The reference also runs a user's model with float16's rounding, to learn what that alone does.

Trained weights magnify rounding in places that drawn ones do not, such as an attention whose
products reach several hundred.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

PRODUCTS = (functional.conv2d, functional.linear, Tensor.matmul, Tensor.__matmul__)


class Rounding(TorchFunctionMode):
    """Each product's factors and result are rounded. A CPU is far slower in float16 itself."""

    def __torch_function__(
        self, function: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        if function is functional.scaled_dot_product_attention:
            queries, keys, values = args
            affinity = _rounded(queries * queries.shape[-1] ** -0.5 @ keys.mT)
            return _rounded(affinity.softmax(-1) @ values)
        if function in PRODUCTS:
            return _rounded(function(*map(_rounded, args[:2]), *args[2:], **(kwargs or {})))
        return function(*args, **(kwargs or {}))


def _rounded(x: Tensor) -> Tensor:
    return x.half().to(x.dtype)
