"""Every network trains by this one step, from a batch to the update of its weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from torch_ref.losses import Losses
from torch_ref.optimizers import Optimizer
from torch_ref.runtime import compile_graph
from torch_ref.scaler import Scaler


class TrainingStep:
    """It updates a network and any adversary. All gradients are taken before either moves.

    Each loss takes the `constants`, and then its inputs. The first loss's inputs are the batch,
    and it returns `logged` values and then the second loss's inputs.
    """

    def __init__(
        self,
        losses: tuple[Callable[..., Losses], ...],
        constants: tuple,
        logged: int,
        optimizers: tuple[Optimizer, ...],
        scaler: Scaler,
        compiled: bool,
    ) -> None:
        self.logged, self.optimizers, self.scaler = logged, optimizers, scaler
        # The backward pass of a compiled loss is compiled too, and the optimisers are fused.
        self.gradients = [
            scaler.with_gradients(partial(compile_graph(loss, compiled), *constants), x.weights)
            for loss, x in zip(losses, optimizers, strict=False)
        ]
        for optimizer in optimizers if scaler.enabled else ():
            # Its kernel then skips a step that overflowed, so the host need not wait to see.
            optimizer.inner.found_inf = scaler.overflowed
        self.run = self.update

    def update(self, *inputs: Any) -> Losses:
        """Take the batch, and then a learning rate for each optimiser. Return the losses."""
        batch, rates = inputs[: -len(self.optimizers)], inputs[-len(self.optimizers) :]
        results, gradients = self.gradients[0](*batch)
        if len(self.gradients) > 1:
            loss, more = self.gradients[1](*results[self.logged :])
            results, gradients = results[: self.logged] + loss, gradients + more
        gradients = self.scaler.unscale_and_reduce(gradients)[0]
        for index, optimizer in enumerate(self.optimizers):
            count = len(optimizer.weights)
            own, gradients = gradients[:count], gradients[count:]
            if index >= len(self.gradients):  # an adversary's momentum goes on without a loss
                own = tuple(torch.zeros_like(x) for x in optimizer.weights)
            optimizer.update(own, rates[index])
        return results
