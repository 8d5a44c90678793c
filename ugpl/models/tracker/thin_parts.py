"""The network loses faint parts that are a few pixels wide, such as a kite's lines.

Flow follows what is behind them. So near a mask, those that were lost move with the object's body
instead, and are blurred for how unsure their place is.
"""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ugpl.data.images import Size, resize

WIDTH = 1 / 170  # of the frame's longer side
LEAST_SHARE = 0.08  # of the mask. With less, a misplaced part costs more than a lost one.
FAINTEST = 3  # grey levels, which are taken off so that the blur ends


class ThinParts(NamedTuple):
    values: np.ndarray
    centre: np.ndarray  # of the body
    area: float


def thin_parts_of(mask: np.ndarray, size: Size) -> ThinParts | None:
    """Return a mask's thin parts, if it has a body and enough of them."""
    found = _split(resize(mask, size))
    return found if found and found.area > LEAST_SHARE * mask.mean() else None


def with_thin_parts(label: np.ndarray, sources: Iterable[tuple[ThinParts, float]]) -> np.ndarray:
    """Add the masks' thin parts by their weights, in so far as the label has none of its own."""
    if not (weighted := [x for x in sources if x[1] > 0]) or not (own := _split(label)):
        return label
    total = np.zeros(label.shape, np.float32)
    for parts, weight in weighted:
        moved = cv2.warpAffine(
            parts.values, np.c_[np.eye(2), own.centre - parts.centre], label.shape[::-1]
        )
        total += np.float32(weight * max(1 - own.area / parts.area, 0)) * moved
    blurred = cv2.GaussianBlur(total, (0, 0), WIDTH * max(label.shape) / 2)
    return np.maximum(label, (blurred - FAINTEST).clip(0, 255).astype(np.uint8))


def _split(mask: np.ndarray) -> ThinParts | None:
    square = np.ones((2 * round(WIDTH * max(mask.shape) / 2 - 0.5) + 1,) * 2, np.uint8)
    body = cv2.morphologyEx((mask > 127).view(np.uint8), cv2.MORPH_OPEN, square)
    if not (moments := cv2.moments(body))["m00"]:
        return None
    values = mask * (cv2.dilate(body, square) == 0)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return ThinParts(values, centre, 255 * float((values > 127).mean()))
