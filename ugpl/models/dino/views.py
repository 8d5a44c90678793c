"""The trunk is too slow to run at each step, so a few views of each picture are drawn once.

There is the whole picture, and a close look at its object. Some pictures have a third view, of
their background: alone, or with the object pasted on it at a small size.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ugpl.data.images import Box, network_input, resize, size_of
from ugpl.models.guided import focus
from ugpl.models.sampling import View

THIRD_EVERY = 3
NARROWEST = 0.18  # share of the picture that a strip of background must span


class Look(NamedTuple):
    picture: np.ndarray  # uint8 [3, side, side]
    mask: np.ndarray  # uint8 [1, side, side]
    box: Box
    flipped: bool


def view_count(position: int) -> int:
    return 2 + (position % THIRD_EVERY == 0)


def looks(
    random: np.random.Generator,
    picture: np.ndarray,
    mask: np.ndarray,
    side: int,
    count: int,
    pastes: bool,
) -> list[Look]:
    """Draw the views. Only a still image `pastes`, since a frame's motion would no longer fit."""
    whole = View(random, side)
    sources = [
        (picture, mask, whole.box),
        (degraded(random, picture), mask, close_box(random, mask)),
    ]
    if count > 2:
        if not (strip := _background(mask)):
            sources.append((picture, mask, close_box(random, mask)))
        elif pastes and random.random() < 0.7:
            sources.append((*_far_away(random, picture, mask, strip, side), (0, 0, 1, 1)))
        else:
            sources.append((picture, mask, strip))
    flips = whole.flipped, not whole.flipped, whole.flipped
    return [
        Look(
            network_input(x, side, box, flipped), network_input(y, side, box, flipped), box, flipped
        )
        for (x, y, box), flipped in zip(sources, flips, strict=False)
    ]


def close_box(random: np.random.Generator, mask: np.ndarray) -> Box:
    box = np.array(focus.box_around(mask, size_of(mask)))
    sides = np.tile(box[2:] - box[:2], 2)
    return tuple(
        (box + (-1, -1, 1, 1) * sides * random.uniform(-0.14, 0.12, 4)).clip(0, 1).tolist()
    )


def degraded(random: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """A close look at a small object is blurred, and footage is often dull or dark."""
    if random.random() < 0.3:
        scale = random.uniform(0.25, 0.7)
        width, height = (max(round(scale * x), 1) for x in size_of(picture))
        picture = resize(picture, (width, height))
    gains = random.uniform(0.6, 1.1) * random.uniform(0.92, 1.08, 3)
    colours = gains[:, None] * (np.eye(3) + random.uniform(-0.2, 0.5) * (1 / 3 - np.eye(3)))
    return cv2.transform(picture, np.c_[colours, np.full(3, random.uniform(-10, 30))])


def _background(mask: np.ndarray) -> Box | None:
    """Return the widest strip beside the object, cut to about a square."""
    width, height = size_of(mask)
    x, y, across, down = cv2.boundingRect((mask > 0).view(np.uint8))
    left, top, right, bottom = x / width, y / height, (x + across) / width, (y + down) / height
    span, axis, start = max(
        (left, 0, 0), (top, 1, 0), (1 - right, 0, right), (1 - bottom, 1, bottom)
    )
    if span < NARROWEST:
        return None
    low, high = max(0.5 - span, 0), min(0.5 + span, 1)
    end = min(start + span, 1)
    return (low, start, high, end) if axis else (start, low, end, high)


def _far_away(
    random: np.random.Generator, picture: np.ndarray, mask: np.ndarray, strip: Box, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """Paste the object at a small size on its own background, which mirroring makes wide enough."""
    tile = resize(picture, (-(-side // 2),) * 2, strip)
    x, y = random.integers(0, len(tile), 2)
    scene = np.pad(
        tile, ((y, side - len(tile) - y), (x, side - len(tile) - x), (0, 0)), "symmetric"
    )
    left, top, across, down = cv2.boundingRect((mask > 0).view(np.uint8))
    alpha = np.zeros((side, side), np.uint8)
    if across:
        scale = side * np.exp(random.uniform(np.log(0.06), np.log(0.3))) / max(across, down)
        width, height = max(round(scale * across), 1), max(round(scale * down), 1)
        part = np.s_[top : top + down, left : left + across]
        x, y = random.integers(0, (side - width, side - height))
        place = np.s_[y : y + height, x : x + width]
        alpha[place] = resize(mask[part], (width, height))
        share = alpha[place][..., None] / 255 * random.uniform(0.6, 1)
        scene[place] = share * resize(picture[part], (width, height)) + (1 - share) * scene[place]
    return scene, alpha
