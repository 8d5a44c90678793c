"""Every network trains by this one step, from a batch to the update of its weights."""

from collections.abc import Callable
from typing import Any

from mindspore import nn, ops

from ms_impl.losses import Losses
from ms_impl.optimizers import Optimizer
from ms_impl.runtime import compile_graph
from ms_impl.scaler import Scaler


class TrainingStep(nn.Cell):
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
        super().__init__(auto_prefix=False)
        self.logged, self.optimizers, self.scaler = logged, optimizers, scaler

        def bound(loss: Callable[..., Losses]) -> Callable[..., Losses]:
            return lambda *inputs: loss(*(constants + inputs))

        self.gradients = tuple(
            scaler.with_gradients(bound(loss), optimizers[i].weights, first=not i)
            for i, loss in enumerate(losses)
        )
        self.run = compile_graph(self.update, compiled)

    def update(self, *inputs: Any) -> Losses:
        """Take the batch, and then a learning rate for each optimiser. Return the losses."""
        batch, rates = inputs[: -len(self.optimizers)], inputs[-len(self.optimizers) :]
        results, gradients = self.gradients[0](*batch)
        if len(self.gradients) > 1:
            loss, more = self.gradients[1](*results[self.logged :])
            results, gradients = results[: self.logged] + loss, gradients + more
        gradients, finite = self.scaler.unscale_and_reduce(gradients)
        if finite:
            for index, optimizer in enumerate(self.optimizers):
                count = len(optimizer.weights)
                own, gradients = gradients[:count], gradients[count:]
                if index >= len(self.gradients):  # an adversary's momentum goes on without a loss
                    own = ops.Map()(ops.zeros_like, optimizer.weights)
                optimizer.update(own, rates[index])
        return results
