"""The network sees only a box around the prior, or in training a piece of that box.

So a small object gets as many pixels as a large one, and every frame costs the same.
"""

import cv2
import numpy as np

from ugpl.data.images import Box, Size, network_input, output_map, size_of
from ugpl.models.guided import warping

SHARP_HEADROOM = 4  # a frame that is cached for training is at most this times its side
FAINTEST = 50  # grey level of the prior that the box takes in
MARGINS = 0.12, 0.03  # of the object's longer side, and of the frame's
LEAST_ASPECT, LEAST_SIDE = 0.6, 0.2  # the latter of the frame's longer side
# Shares of training crops whose prior is empty, is the neighbours' alone, or is jitter alone.
EMPTY, CARRIED, JITTERED = 0.03, 0.35, 0.35
JITTER = (3, 1 / 32), (8, 1 / 40)  # cells across a crop, and their largest typical shift


def view_side(side: int) -> int:
    """The box is resized to this square, for a model of this input size."""
    return 16 * round(side * 10 / 7 / 16)


def crop_side(side: int) -> int:
    return 16 * max(round(side * 5 / 7 / 16), 2)


def box_around(prior: np.ndarray, size: Size) -> Box:
    """Return a box on whole pixels of a frame of this size.

    An empty prior gives the whole frame.
    """
    left, top, width, height = cv2.boundingRect((prior > FAINTEST).view(np.uint8))
    if not width:
        return 0, 0, 1, 1
    frame = np.array(size)
    scale = frame / size_of(prior)
    centre, sides = scale * (left + width / 2, top + height / 2), scale * (width, height)
    sides += 2 * (MARGINS[0] * sides.max() + MARGINS[1] * frame.max())
    least = max(LEAST_ASPECT * sides.max(), LEAST_SIDE * frame.max())
    return _placed(centre, sides.clip(least), frame)


def pasted(probability: np.ndarray, box: Box, size: Size) -> np.ndarray:
    """Paste a box's [1, H, W] into the whole frame, as 8-bit grey."""
    left, top, right, bottom = np.rint(np.multiply(box, size * 2)).astype(int)
    grey = np.zeros(size[::-1], np.uint8)
    grey[top:bottom, left:right] = output_map(probability, (right - left, bottom - top))
    return grey


def training_crop(
    random: np.random.Generator, frame: np.ndarray, carried: np.ndarray, mask: np.ndarray, side: int
) -> list[np.ndarray]:
    """Return a frame, prior and mask.

    `carried` came a whole gap, so it is worse than a label's prior.
    """
    size, crop = np.array(size_of(frame)), crop_side(side)
    blind = random.random() < EMPTY  # as after a cut, or when the object returns
    left, top, right, bottom = (0, 0, 1, 1) if blind else box_around(mask, size_of(frame))
    zoom = np.exp(random.uniform(-0.15, 0.3) + random.uniform(-0.1, 0.1, 2))
    sides = size * (right - left, bottom - top) * zoom * crop / view_side(side)
    inside = np.argwhere(np.maximum(mask[::4, ::4], carried[::4, ::4]) > 100)[:, ::-1] * 4
    centre = random.choice(inside) if len(inside) else random.uniform(0, size)
    box = _placed(centre + random.normal(0, sides / 4), sides, size)
    picture, prior, target = (network_input(x, crop, box) for x in (frame, carried, mask))
    share = np.clip((random.random() - JITTERED) / (1 - JITTERED - CARRIED), 0, 1)
    mixed = share * prior + (1 - share) * _jittered(random, target[0])
    sample = [picture, np.rint(mixed * (not blind)).astype(np.uint8), target]
    return [x[:, :, ::-1] for x in sample] if random.integers(2) else sample


def _placed(centre: np.ndarray, sides: np.ndarray, frame: np.ndarray) -> Box:
    sides = np.ceil(sides).clip(1, frame)
    corner = np.rint(centre - sides / 2).clip(0, frame - sides)
    return tuple((np.concatenate([corner, corner + sides]) / np.tile(frame, 2)).tolist())


def _jittered(random: np.random.Generator, mask: np.ndarray) -> np.ndarray:
    side = len(mask)
    ways = np.zeros((side, side, 2), np.float32)
    for cells, shift in JITTER:
        coarse = random.normal(
            0, side * shift * np.exp(random.uniform(-1.5, 0.5)), (cells, cells, 2)
        )
        ways += cv2.resize(coarse.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    return cv2.GaussianBlur(warping.sample(mask, ways), (0, 0), side * random.uniform(0.003, 0.02))
