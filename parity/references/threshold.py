"""Eq. 6's threshold is a step in the loss itself, so no fading of gradients can hide it.

A trained model's weights stay as they are. Where a pixel's loss lies near the threshold, its mask
moves by a few grey levels instead, on both sides.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from parity.checks.clearance import Clearance

MARGIN = 1e-3  # of the loss's root mean square
FLIPPED_BIT = 16  # of the mask's grey level


class ThresholdScout(TorchFunctionMode):
    """This is a `Planner`, whose nudges are the bits to flip in the batch's `mask`."""

    def __init__(self, has_threshold: bool) -> None:
        super().__init__()
        self.has_threshold = has_threshold
        self.plan: list[Clearance] = []
        self.nudges: dict[str, np.ndarray] = {}

    def __call__(
        self, index: int, live: Mapping[str, Tensor], forward: Callable[[int], object]
    ) -> Clearance:
        self.nudges = {}
        if self.has_threshold:
            statistics = {name: x.clone() for name, x in live.items() if x.ndim == 1}
            with torch.no_grad(), self:
                forward(0)
            for name, value in statistics.items():
                live[name].copy_(value)
        self.plan.append(Clearance(0, self.nudges))
        return self.plan[-1]

    def __torch_function__(
        self, function: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        if function in (Tensor.gt, Tensor.__gt__):
            near = (args[0] - args[1]).abs() < MARGIN * args[0].square().mean().sqrt()
            self.nudges["mask"] = FLIPPED_BIT * near.cpu().numpy().astype(np.int16).ravel()
        return function(*args, **(kwargs or {}))
