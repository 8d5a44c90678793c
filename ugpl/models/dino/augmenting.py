"""A cached view is varied at each use, in ways that need no new pass of the trunk.

Looks alone nearly always give the object away, so the head would learn to ignore motion. Hence
other objects are pasted in. They are background if they stand still while the object moves.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ugpl.config.schema import PATCH
from ugpl.data.images import resize
from ugpl.models.dino import motion
from ugpl.models.guided import warping
from ugpl.models.sampling import Sample

STILLS_MOVED, FRAMES_MOVED = 0.6, 0.9  # shares of the samples that have their object's motion
CROWDED = 0.3  # share that has other objects pasted in
JOINING = 0.2  # share of moving stills in which those move too


class Cached(NamedTuple):
    tokens: np.ndarray  # [grid, grid, C]
    picture: np.ndarray  # [3, side, side]
    mask: np.ndarray  # [side, side]
    residual: np.ndarray | None  # a still image has none

    def mirrored(self) -> "Cached":
        """Mirrored tokens stand in for those of the mirrored picture."""
        residual = None if self.residual is None else self.residual[:, ::-1]
        return Cached(self.tokens[:, ::-1], self.picture[..., ::-1], self.mask[:, ::-1], residual)


def augmented(random: np.random.Generator, view: Cached, other: Callable[[], Cached]) -> Sample:
    """Return the tokens, frame, motion and mask of one sample."""
    tokens, picture, mask, residual = view.mirrored() if random.integers(2) else view
    mask = np.ascontiguousarray(mask)
    moves = random.random() < (STILLS_MOVED if residual is None else FRAMES_MOVED)
    if random.random() < CROWDED and mask.any() and (moves or residual is None):
        tokens, picture, added = crowded(random, Cached(tokens, picture, mask, None), other())
        if not moves or (residual is None and random.random() < JOINING):
            mask = np.maximum(mask, added)
    if residual is None:
        residual = made_up_motion(random, mask, motion.side_for(len(mask)), moves)
    else:
        residual = varied_motion(random, residual) * moves
    return [tokens.reshape(-1, tokens.shape[2]), picture, motion.encoded(residual), mask[None]]


def varied_motion(random: np.random.Generator, residual: np.ndarray) -> np.ndarray:
    """Turn a frame's motion, change its speed, and perhaps play it backwards."""
    turn = np.exp(2j * np.pi * random.random() + random.uniform(-0.7, 0.7))
    vectors = residual.astype(np.float32).view(np.complex64) * np.complex64(turn)
    vectors = vectors[..., :: random.choice([-1, 1])]
    return np.ascontiguousarray(vectors).view(np.float32)


def made_up_motion(
    random: np.random.Generator, mask: np.ndarray, side: int, moves: bool
) -> np.ndarray:
    """Give a still image a residual with the faults of real flow, or none at all."""

    def field(cells: int, channels: int = 2) -> np.ndarray:
        coarse = random.standard_normal((cells, cells, channels), np.float32)
        return np.atleast_3d(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC))

    def level(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    if not moves and random.random() < 0.6:
        return np.zeros((side, side, 4), np.float32)
    shape = cv2.dilate(
        coverage(mask, side) / np.float32(255), np.ones((random.choice([1, 3]),) * 2, np.uint8)
    )
    scene = level(0.02, 0.5) * field(3) * field(4, 1).clip(0)  # parallax, in parts of the picture
    own = moves * (level(0.1, 1) * field(random.integers(2, 9)) + random.normal(0, 0.7, 2))
    if random.random() < 0.15:  # only some of its parts move
        own = own * field(4, 1).clip(0, 1)
    halves = []
    for _ in range(2):
        bent = warping.sample(shape, level(0.3, 2) * field(10))
        inside = cv2.GaussianBlur(bent, (0, 0), level(0.6, 2.5))[..., None]
        noise = level(0.01, 0.15) * field(16) * np.abs(field(5, 1))
        halves.append(inside * own + (1 - inside) * scene + noise)
    return (level(0.5, 10) * motion.FLOOR * np.dstack(halves)).astype(np.float32)


def crowded(
    random: np.random.Generator, view: Cached, other: Cached, copies: int | None = None
) -> Sample:
    """Paste copies of another view's object behind this one's, by whole tokens.

    Returns the tokens, the picture and the copies' mask. Skipping tokens makes the copies smaller.
    """
    tokens, picture, added = view.tokens.copy(), view.picture.copy(), np.zeros_like(view.mask)
    grid = len(tokens)
    taken, cells = coverage(view.mask, grid) > 8, coverage(other.mask, grid) > 20
    if not cells.any():
        return [tokens, picture, added]
    larger = cells.sum() / max(taken.sum(), 4) / random.uniform(0.3, 1.5)
    step = int(np.ceil(np.sqrt(larger)).clip(1, 4))
    left, top, across, down = cv2.boundingRect(cells.view(np.uint8))
    part = np.s_[top : top + down : step, left : left + across : step]
    height, width = cells[part].shape
    box = left / grid, top / grid, (left + across) / grid, (top + down) / grid
    *colours, shape = (
        resize(x, (PATCH * width, PATCH * height), box) for x in (*other.picture, other.mask)
    )
    for _ in range(copies or random.integers(1, 2 * step + 1)):
        y, x = random.integers(0, (grid - height + 1, grid - width + 1))
        free = cells[part] & ~taken[y : y + height, x : x + width]
        tokens[y : y + height, x : x + width][free] = other.tokens[part][free]
        rows, columns = np.s_[PATCH * y : PATCH * (y + height), PATCH * x : PATCH * (x + width)]
        pixels = free.repeat(PATCH, 0).repeat(PATCH, 1)
        np.copyto(picture[:, rows, columns], colours, where=pixels & (shape > 127))
        np.copyto(added[rows, columns], shape, where=pixels)
    return [tokens, picture, added]


def coverage(mask: np.ndarray, grid: int) -> np.ndarray:
    return cv2.resize(mask, (grid, grid), interpolation=cv2.INTER_AREA)
