"""The reference measures the range of each layer as it runs, and of the products inside layers."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from parity.checks.observations import Observations
from parity.checks.ranges import Range, Ranges, widest
from torch_ref import losses


class Ranging(Observations):
    """These observations also keep ranges. What `inside` finds goes to the next layer that ends."""

    def __init__(self) -> None:
        super().__init__()
        self.ranges: Ranges = {}
        self.inside = _Inside()

    def watching(self) -> AbstractContextManager:
        return self.inside

    def add(self, step: int, quantity: str, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
        for name, array in arrays:
            super().add(step, quantity, [(name, array)])
            layer = re.sub(r" #\d+$", "", name)
            is_loss = hasattr(losses, layer.removesuffix("()"))  # which stays in float32
            if quantity == "activation" and not is_loss:
                found = {f"{what} {layer}": x for what, x in self.inside.found.items()}
                found[layer], self.inside.found = Range.of(array), {}
                self.ranges |= widest({k: self.ranges.get(k, x) for k, x in found.items()}, found)


class _Inside(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.found: Ranges = {}

    def __torch_function__(
        self, function: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if function in (functional.conv2d, functional.linear):
            self._add("the weights of", args[1])
        elif function in (Tensor.matmul, Tensor.__matmul__):
            self._add("a product in", result)
        elif function is functional.scaled_dot_product_attention:
            with torch.no_grad():
                self._add("a product in", args[0] * args[0].shape[-1] ** -0.5 @ args[1].mT)
        return result

    def _add(self, what: str, tensor: Tensor) -> None:
        self.found = widest(self.found, {what: Range.of(tensor.detach().cpu().numpy())})
