"""A count sketch is a short summary of a tensor, which keeps the L2 distance between tensors.

Each value gets a random sign and is added to a bin. A tensor that fits the bins keeps its
distances exactly. For a larger one they are right on average, and every value counts.
"""

from functools import cache

import numpy as np

from parity.cases.draws import generator

BINS = 2**14  # distances within about 2%
RECORDED_BINS = 2**4  # within a factor of two, and small enough to commit
OWN_BINS = 2**8  # within about 15%, for the recording of a user's model


@cache
def _signs() -> np.ndarray:
    return generator("signs").randint(0, 2, 64 * BINS) * 2.0 - 1


@cache
def _offsets(shape: tuple[int, ...]) -> np.ndarray:
    """Signs depend on the shape, so the same values in another shape are far away."""
    return generator(shape).randint(0, 63 * BINS, -(-int(np.prod(shape)) // BINS))


def sketch(tensor: np.ndarray) -> np.ndarray:
    values, bins = tensor.ravel(), np.zeros(min(tensor.size, BINS))
    for index, offset in enumerate(_offsets(tensor.shape)):
        part = values[index * BINS : (index + 1) * BINS]
        bins[: part.size] += part * _signs()[offset : offset + part.size]
    return bins


def fold(bins: np.ndarray, count: int) -> np.ndarray:
    """Return the same tensor's sketch in fewer bins."""
    return np.bincount(np.arange(bins.size) % count, bins)
