"""Gradients fade to zero near a kink, so that a value which rounds across it changes nothing.

Trained weights cannot be nudged clear of their kinks. Instead, both sides multiply the gradient
through a ReLU or the max pool by a share that rises from 0 at the kink to 1 at a BAND from it. The
gradient is then continuous in the activations. Every value of the forward pass stays as it was,
and the mirror's own operators still run in both directions.
"""

from collections.abc import Callable
from typing import Any

BAND = 2.0**-5
POOL_BAND = 2.0**-10  # the pool follows the first convolution, where errors are still small
INNER = "sharp"  # a faded layer holds the mirror's own under this name


def faded(y: Any, share: Any, stop_gradient: Callable) -> Any:
    """Return `y`, with this share of its gradient."""
    held = stop_gradient(y)
    return held + stop_gradient(share) * (y - held)


def off_zero(y: Any) -> Any:
    return (y.abs() * (1 / BAND)).clamp(max=1.0)


def off_tie(padded: Any, y: Any) -> Any:
    """Return how clearly each window of the pool has one winner."""
    height, width = y.shape[2:]
    winners: Any = 0
    for down in range(3):
        for across in range(3):
            rival = padded[:, :, down : down + 2 * height : 2, across : across + 2 * width : 2]
            winners = winners + (1 - (y - rival) * (1 / POOL_BAND)).clamp(min=0.0)
    return (2 - winners).clamp(min=0.0)
