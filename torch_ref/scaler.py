"""The scaler turns a loss into the gradients that every rank applies, or that all of them skip."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from torch_ref.losses import Losses
from torch_ref.ranks import averaged
from ugpl.backends.constants import FIRST_SCALE, LARGEST_SCALE, STEADY_STEPS


class Scaler:
    """It scales the loss dynamically, where `enabled`.

    One scale serves all of a step's networks.
    """

    def __init__(self, enabled: bool, ranks: int, device: str) -> None:
        self.enabled, self.ranks = enabled, ranks
        self.scale = torch.tensor(FIRST_SCALE, device=device)
        self.steady = torch.zeros((), device=device)
        self.skipped = torch.zeros((), device=device)
        self.overflowed = torch.zeros((), dtype=torch.float32, device=device)  # in the last step
        live = {"scale": self.scale, "steady": self.steady, "skipped": self.skipped}
        self.state = live if enabled else {}

    def with_gradients(
        self, objective: Callable[..., Losses], weights: Sequence[Tensor], first: bool = True
    ) -> Callable[..., tuple[Losses, tuple[Tensor, ...]]]:
        """Return a function that gives the objective's results, and the first one's scaled
        gradients.

        The `first` in a step clears the overflow status, on a chip that keeps one.
        """

        def run(*inputs: Tensor) -> tuple[Losses, tuple[Tensor, ...]]:
            results = objective(*inputs)
            loss = results[0] * self.scale if self.enabled else results[0]
            # An unused parameter gets zeros, as in MindSpore, so momentum and decay still move it.
            gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
            return tuple(result.detach() for result in results), gradients

        return run

    def unscale_and_reduce(
        self, gradients: tuple[Tensor, ...]
    ) -> tuple[tuple[Tensor, ...], Tensor | bool]:
        """Return the ranks' mean of the true gradients, and whether to take the step."""
        if not self.enabled:
            return averaged(gradients, self.ranks) if self.ranks > 1 else gradients, True
        # The kernel behind torch.amp.GradScaler, which cannot skip two optimisers together.
        found = torch.zeros_like(self.overflowed)
        torch._amp_foreach_non_finite_check_and_unscale_(
            list(gradients), found, self.scale.reciprocal().float()
        )
        shared = (*gradients, found)
        if self.ranks > 1:
            shared = averaged(shared, self.ranks)
        finite = shared[-1] == 0
        self.overflowed.copy_(~finite)
        self.adjust(finite)
        return shared[:-1], finite

    def adjust(self, finite: Tensor) -> None:
        taken = finite.to(self.scale.dtype)
        steady = (self.steady + 1) * taken
        grows = (steady >= STEADY_STEPS).to(self.scale.dtype)
        self.scale.copy_((self.scale * (1 + taken) / 2 * (1 + grows)).clamp(max=LARGEST_SCALE))
        self.steady.copy_(steady * (1 - grows))
        self.skipped.copy_(self.skipped + (1 - taken))
