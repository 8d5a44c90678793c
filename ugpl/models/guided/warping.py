"""Optical flow carries a mask from frame to frame, with an estimate of each pixel's error."""

from functools import cache

import cv2
import numpy as np

from ugpl.data.flow import scaled_to, vectors_between
from ugpl.data.images import Size, resize, size_of

LONGEST_SIDE = 640  # of the pictures that flow is computed on
# Each pixel carries an error estimate, its cost. Every frame that it is warped over adds 1, and
# more where the flow goes wrong.
COST_PER_MISS = 2200.0  # for each frame length by which the flow there and back misses its start
COST_PER_GREY = 0.5  # for each grey level by which a pixel differs from its source
LARGEST_COST = 25.0  # of either kind
CUT_COST = 32.0  # a median step cost above this is a cut between shots
LOST = 1e4  # the cost of what has crossed a cut


def flow_size(size: Size, side: int) -> Size:
    return scaled_to(size, min(3 * side, LONGEST_SIDE))


def steps_between(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the step onto the second grey frame, and the step back onto the first.

    A step is [H, W, 3]: for each pixel, the way to its source in x and y, and the cost.
    """
    ahead, back = vectors_between(first, second), vectors_between(second, first)
    return _step(second, first, back, ahead), _step(first, second, ahead, back)


def start(mask: np.ndarray, size: Size) -> np.ndarray:
    """Return what is carried, as [H, W, 2]: the mask in 0..1, and the cost of the way so far."""
    share = resize(mask, size).astype(np.float32) / 255
    return np.dstack([share, np.zeros_like(share)])


def with_mask(carried: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Replace the mask that is carried, and keep its costs."""
    return np.dstack([start(mask, size_of(carried))[..., 0], carried[..., 1]])


def carry(carried: np.ndarray, step: np.ndarray) -> np.ndarray:
    moved = sample(carried, step[..., :2])
    moved[..., 1] += step[..., 2]
    moved[..., 0] *= step[..., 2] < LOST
    return moved


def blend(*carried: np.ndarray | None) -> np.ndarray:
    """Blend the sides into 8-bit grey.

    At each pixel the side with the lower cost counts for more.
    """
    sides = [side for side in carried if side is not None]
    weights = [1 / np.square(side[..., 1].clip(1)) for side in sides]
    mean = sum(w * side[..., 0] for w, side in zip(weights, sides, strict=True)) / sum(weights)
    return np.rint(255 * mean).astype(np.uint8)


def sample(picture: np.ndarray, ways: np.ndarray) -> np.ndarray:
    places = _grid(size_of(ways)) + ways
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def _step(onto: np.ndarray, source: np.ndarray, ways: np.ndarray, back: np.ndarray) -> np.ndarray:
    miss = cv2.magnitude(*cv2.split(ways + sample(back, ways))) / max(onto.shape)
    difference = cv2.blur(cv2.absdiff(onto, sample(source, ways)).astype(np.float32), (3, 3))
    cost = 1 + np.minimum(COST_PER_MISS * miss, LARGEST_COST)
    cost += np.minimum(COST_PER_GREY * difference, LARGEST_COST)
    if np.median(cost[::4, ::4]) > CUT_COST:
        cost[:] = LOST
    return np.dstack([ways, cost]).astype(np.float32, copy=False)


@cache
def _grid(size: Size) -> np.ndarray:
    return np.dstack(np.meshgrid(*map(np.arange, size))).astype(np.float32)
