"""Every activation is kept clear of a kink, so that gradients can be compared tightly.

A value within rounding of a ReLU's zero, of a tie in the max pool or of Eq. 6's threshold may fall
on either side of it, and one such flip moves a gradient by about 1%. Before each step the reference
runs in float64 and shifts the bias before each ReLU until no value of its channel is near zero.
Where no bias will do, it draws other inputs. Both sides then run their own, unchanged code.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from parity.checks.clearance import NUDGE, Clearance

# Shares of the tensor's root mean square, each far above float32's error at that point.
RELU_MARGIN = 1e-4
THRESHOLD_MARGIN = 2e-5
POOL_MARGIN = 3e-6  # the pool follows the first convolution
CANDIDATES = sorted(range(-63, 64), key=abs)[1:]
MOST_PASSES = 500


class Scout:
    """This is a `Planner` that finds each step's clearance, and keeps them for the other side."""

    def __init__(self) -> None:
        self.plan: list[Clearance] = []

    def __call__(
        self, index: int, live: Mapping[str, Tensor], forward: Callable[[int], object]
    ) -> Clearance:
        saved = {name: x.clone() for name, x in live.items() if x.ndim == 1}
        watch, draw = _Watch({x.data_ptr(): name for name, x in live.items()}), 0
        for passes in count():
            if passes == MOST_PASSES:
                raise RuntimeError("No inputs keep clear of every kink. Make the case smaller.")
            watch.restart()
            try:
                with torch.no_grad(), watch:
                    forward(draw)
            except _TooClose:
                draw += 1
                continue
            if not watch.moved:
                break
        for name, value in saved.items():
            live[name].copy_(value)
        nudges = {name: x.astype(np.int16) for name, x in watch.nudges.items() if x.any()}
        self.plan.append(Clearance(draw, nudges))
        return self.plan[-1]


class _TooClose(Exception):
    """Only other inputs will help."""


class _Watch(TorchFunctionMode):
    def __init__(self, names: Mapping[int, str]) -> None:
        super().__init__()
        self.names = names
        self.nudges: dict[str, np.ndarray] = {}
        # Each call's values without their nudges. A layer that runs twice must suit both calls.
        self.values: dict[str, dict[int, Tensor]] = {}
        self.restart()

    def restart(self) -> None:
        self.bias: Tensor | None = None
        self.calls: Counter[str] = Counter()
        self.moved = False

    def __torch_function__(
        self, function: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is functional.batch_norm:
            self.bias = kwargs["bias"]
        elif function is functional.conv2d:
            self.bias = args[2]
        elif function in (functional.relu, functional.leaky_relu) and self.bias is not None:
            args = (self._cleared(args[0], self.bias), *args[1:])
        elif function is functional.max_pool2d:
            _require_one_winner(args[0])
        elif function in (Tensor.gt, Tensor.__gt__) and not self.moved:
            _require_gap(args[0] - args[1], THRESHOLD_MARGIN * _rms(args[0]))
        return function(*args, **kwargs)

    def _cleared(self, x: Tensor, bias: Tensor) -> Tensor:
        if not (name := self.names.get(bias.data_ptr())):  # a case that takes no gradient
            return x
        nudges = self.nudges.setdefault(name, np.zeros(len(bias)))
        channels, margin = x.transpose(0, 1).flatten(1), RELU_MARGIN * _rms(x)
        self.calls[name] += 1
        known = self.values.setdefault(name, {})
        known[self.calls[name]] = channels.cpu() - torch.tensor(nudges * NUDGE)[:, None]
        for channel in (channels.abs() < margin).any(1).nonzero().flatten().tolist():
            values = np.concatenate([call[channel].numpy() for call in known.values()])
            # Twice the margin, so that nudges further up seldom undo this one.
            clear = (k for k in CANDIDATES if np.abs(values + k * NUDGE).min() > 2 * margin)
            if (chosen := next(clear, None)) is None:
                raise _TooClose
            shift = (chosen - nudges[channel]) * NUDGE
            bias[channel] += shift
            x[:, channel] += shift
            nudges[channel], self.moved = chosen, True
        return x


def _rms(x: Tensor) -> float:
    return float(x.square().mean().sqrt())


def _require_one_winner(x: Tensor) -> None:
    windows = functional.unfold(x.flatten(0, 1)[:, None], 3, padding=1, stride=2)
    first, second = windows.topk(2, dim=1).values.unbind(1)
    _require_gap(first - second, POOL_MARGIN * _rms(x))


def _require_gap(gaps: Tensor, margin: float) -> None:
    """An exact tie is exact on every device."""
    if ((gaps != 0) & (gaps.abs() < margin)).any():
        raise _TooClose
