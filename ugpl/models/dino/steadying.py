"""Maps are averaged along the flow, over the frames before and after, so that they keep steady."""

from collections.abc import Iterable, Iterator
from itertools import islice

import cv2
import numpy as np

from ugpl.data.images import size_of
from ugpl.models.dino.motion import Link, Moment
from ugpl.models.guided import warping

Mapped = tuple[Moment, np.ndarray | None]  # a frame, with its map if it has one


def steadied(
    mapped: Iterable[Mapped], decay: float, reach: int
) -> Iterator[tuple[Moment, np.ndarray]]:
    """Average maps that count `decay` times less with each frame, and less where flow is wrong.

    A frame sees all the frames before it, and at least `reach` after it. The first and last of each
    shot must have maps. The results have the size of the frames' links.
    """
    stream, earlier = iter(mapped), None
    held: list[
        tuple[Moment, np.ndarray, np.ndarray]
    ] = []  # with its own sums, and the earlier ones
    while True:
        for moment, found in islice(stream, 2 * reach - len(held)):
            own = _sums(moment, found)
            earlier = own + _carried(earlier, moment.before, decay)
            held.append((moment, own, earlier))
        later, means = None, []
        for moment, own, before in reversed(held):
            after = _carried(later, moment.after, decay)
            later, (total, weight) = own + after, cv2.split(before + after)
            means.append((moment, total / weight))
        done = reach if len(held) == 2 * reach else len(held)
        yield from means[::-1][:done]
        if not (held := held[done:]):
            return


def _sums(moment: Moment, found: np.ndarray | None) -> np.ndarray:
    """Return a weighted sum of maps and the sum of their weights, as [H, W, 2]."""
    if found is None:
        return np.zeros_like(moment.residual[..., :2])
    found = cv2.resize(found, size_of(moment.residual))
    return cv2.merge([found, np.ones_like(found)])


def _carried(sums: np.ndarray | None, link: Link | None, decay: float) -> np.ndarray | float:
    if sums is None or link is None:
        return 0.0
    # Some weight always crosses, so that a frame with no map of its own is never left with none.
    return warping.sample(sums, link.vectors) * (decay * link.trust.clip(0.05))[..., None]
