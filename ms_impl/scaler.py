"""The scaler turns a loss into the gradients that every rank applies, or that all of them skip."""

import os
from collections.abc import Callable, Sequence

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, amp, nn, ops
from mindspore.ops.operations.math_ops import NPUClearFloatStatusV2

from ms_impl.devices import chip_of
from ms_impl.losses import Losses
from ms_impl.ranks import averaged
from ugpl.backends.constants import FIRST_SCALE, LARGEST_SCALE, STEADY_STEPS


class Scaler(nn.Cell):
    """It scales the loss dynamically, where `enabled`.

    One scale serves all of a step's networks.
    """

    def __init__(self, enabled: bool, ranks: int, device: str) -> None:
        super().__init__(auto_prefix=False)
        self.enabled, self.ranks = enabled, ranks
        # Such a chip gives no infinity, but sets a status, which `amp.all_finite` reads.
        asked = os.environ.get("MS_ASCEND_CHECK_OVERFLOW_MODE") == "SATURATION_MODE"
        on_ascend = enabled and device.startswith("Ascend")
        self.saturates = on_ascend and (asked or chip_of(device).lacks_float32)
        self.clear, self.status = NPUClearFloatStatusV2(), Tensor(np.zeros(8, np.int32))
        self.each, self.multiply = ops.HyperMap(), ops.Mul()  # a loop is slow to compile
        self.scale, self.steady, self.skipped = (
            Parameter(np.array(value, np.float32), name=name, requires_grad=False)
            for name, value in (("scale", FIRST_SCALE), ("steady", 0), ("skipped", 0))
        )
        live = {"scale": self.scale, "steady": self.steady, "skipped": self.skipped}
        self.state = live if enabled else {}

    def with_gradients(
        self, objective: Callable[..., Losses], weights: Sequence[Parameter], first: bool = True
    ) -> Callable[..., tuple[Losses, tuple[Tensor, ...]]]:
        """Return a function that gives the objective's results, and the first one's scaled
        gradients.

        The `first` in a step clears the overflow status, on a chip that keeps one.
        """

        def split(*inputs: Tensor) -> tuple[Tensor, Losses]:
            results = objective(*inputs)
            return results[0] * self.scale if self.enabled else results[0], results

        differentiate = ms.value_and_grad(split, None, weights, has_aux=True)

        def run(*inputs: Tensor) -> tuple[Losses, tuple[Tensor, ...]]:
            if self.saturates and first:  # or what ran since the last step would count against it
                inputs = ops.depend(inputs, self.clear(self.status))
            (_, results), gradients = differentiate(*inputs)
            return results, gradients

        return run

    def unscale_and_reduce(
        self, gradients: tuple[Tensor, ...]
    ) -> tuple[tuple[Tensor, ...], Tensor | bool]:
        """Return the ranks' mean of the true gradients, and whether to take the step."""
        if not self.enabled:
            return averaged(gradients, self.ranks) if self.ranks > 1 else gradients, True
        # On a chip that saturates, this reads its overflow status, which only this rank sees.
        finite = amp.all_finite(gradients)
        shared = self.each(ops.partial(self.multiply, 1 / self.scale), gradients)
        shared += (1 - finite.astype(ms.float32),)
        if self.ranks > 1:
            shared = averaged(shared, self.ranks)
        finite = shared[-1] == 0
        self.adjust(finite)
        return shared[:-1], finite

    def adjust(self, finite: Tensor) -> None:
        taken = finite.astype(ms.float32)
        steady = (self.steady + 1) * taken
        grows = (steady >= STEADY_STEPS).astype(ms.float32)
        scale = self.scale * (1 + taken) / 2 * (1 + grows)
        ops.assign(self.scale, ops.minimum(scale, LARGEST_SCALE))
        ops.assign(self.steady, steady * (1 - grows))
        ops.assign(self.skipped, self.skipped + (1 - taken))
