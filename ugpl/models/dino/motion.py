"""The head reads how each pixel moves against the camera, to the frames before and after.

A *residual* is that motion as float32 [H, W, 4], in shares of the frame's longer side.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from ugpl.config.schema import PATCH
from ugpl.data import flow
from ugpl.data.clips import Clip
from ugpl.data.images import Box, Size, size_of
from ugpl.models.guided import warping
from ugpl.system.threads import prefetch

SHARPEST = 4  # a frame is kept at no more than this times the network's side
FLOW_SIDE = 4 / 3  # of the network's
FLOOR = 1 / 900  # slower motion is not scaled up, so that noise is not taken for an object
GREY_ERROR = 20  # flow that leaves this difference between two frames is trusted by 1 / e
CUT = 0.5  # with less trust on average, two frames are not of one shot


class Link(NamedTuple):
    """A link says where each pixel of a frame is in a neighbouring frame."""

    vectors: np.ndarray  # [H, W, 2], in its own pixels
    trust: np.ndarray  # [H, W], from 0 to 1


class Moment(NamedTuple):
    """A moment is a frame with its motion. At either end of a shot, it lacks one link."""

    position: int
    size: Size  # of the frame as it came
    frame: np.ndarray
    before: Link | None
    after: Link | None
    residual: np.ndarray


def moments(clip: Clip, side: int, indices: Collection[int] | None = None) -> Iterator[Moment]:
    """Yield the frames at these positions, or all frames."""
    wanted, near = None if indices is None else set(indices), None
    if wanted is not None:
        near = sorted({i + x for i in wanted for x in (-1, 0, 1)} & {*range(clip.length)})

    def shrunk(item: tuple[int, np.ndarray]) -> tuple:
        index, size = item[0], size_of(item[1])
        frame = within(item[1], SHARPEST * side)
        return (
            index,
            size,
            frame,
            flow.grey_of(frame, flow.scaled_to(size, round(FLOW_SIDE * side))),
        )

    def moment(three: tuple) -> Moment:
        index, size, frame, grey = three[1]
        before, after = (
            link(grey, x[3]) if x and not clip.stills and x[3].shape == grey.shape else None
            for x in three[::2]
        )
        return Moment(index, size, frame, before, after, _residual(before, after, _half(grey)))

    threes = _with_neighbours(prefetch(shrunk, clip.read_numbered(near)))
    return prefetch(moment, (x for x in threes if wanted is None or x[1][0] in wanted))


def within(picture: np.ndarray, longest: int) -> np.ndarray:
    """Shrink a picture by the least whole factor that brings it within this length."""
    if (factor := -(-max(size_of(picture)) // longest)) == 1:
        return picture
    width, height = (max(round(x / factor), 1) for x in size_of(picture))
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def side_for(side: int) -> int:
    """Return the side of the motion that goes with a picture, which has four cells to a token."""
    return 4 * side // PATCH


def cropped(residual: np.ndarray, side: int, box: Box) -> np.ndarray:
    """Return a box of a residual, at this side."""
    (width, height), (left, top, right, bottom) = size_of(residual), box
    across, down = (right - left) * width / side, (bottom - top) * height / side
    places = [
        [across, 0, left * width + (across - 1) / 2],
        [0, down, top * height + (down - 1) / 2],
    ]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        residual, np.array(places), (side, side), None, flags, cv2.BORDER_REPLICATE
    )


def encoded(residual: np.ndarray) -> np.ndarray:
    """Return the head's input: x, y and length, both ways, against the fastest, around 128."""
    vectors = residual.transpose(2, 0, 1).astype(np.float32)
    lengths = np.hypot(vectors[::2], vectors[1::2])
    scale = max(float(np.percentile(lengths, 99.5)), FLOOR)
    return np.rint(128 + 64 / scale * np.concatenate([vectors, lengths])).clip(0, 255).astype("u1")


def _with_neighbours(items: Iterable[tuple]) -> Iterator[tuple]:
    before = current = None
    for after in chain(items, [None]):
        if current:
            yield before, current, after
        before, current = current, after


def link(grey: np.ndarray, other: np.ndarray) -> Link | None:
    vectors = flow.vectors_between(grey, other)
    error = cv2.blur(cv2.absdiff(grey, warping.sample(other, vectors)), (3, 3))
    trust = np.exp(-np.square(error / np.float32(GREY_ERROR)))
    if trust.mean() < CUT:
        return None
    half = _half(grey)
    vectors, trust = (cv2.resize(x, half, interpolation=cv2.INTER_AREA) for x in (vectors, trust))
    return Link(vectors / 2, trust)


def _half(grey: np.ndarray) -> Size:
    """DIS works at half the size, and only enlarges its result."""
    return len(grey[0]) // 2, len(grey) // 2


def _residual(before: Link | None, after: Link | None, size: Size) -> np.ndarray:
    """Both halves point forward in time, and one stands in for the other where that is absent."""
    halves = [sign * _less_camera(x.vectors) for sign, x in ((-1, before), (1, after)) if x]
    return np.dstack([halves[0], halves[-1]]) if halves else np.zeros((*size[::-1], 4), np.float32)


def _less_camera(vectors: np.ndarray) -> np.ndarray:
    """Subtract the affine motion that fits best, by least squares that discount outliers."""
    height, width = vectors.shape[:2]
    across, down = np.meshgrid(*(np.linspace(-1, 1, x, dtype=np.float32) for x in (width, height)))
    basis = np.dstack([np.ones_like(across), across, down])
    points, seen = basis[::6, ::6].reshape(-1, 3), vectors[::6, ::6].reshape(-1, 2)
    weights = start = 0.1 + np.abs(points[:, 1:]).max(1) ** 2  # the edges are mostly background
    for _ in range(6):
        weighted = points.T * weights
        camera = np.linalg.solve(weighted @ points, weighted @ seen)
        errors = np.linalg.norm(seen - points @ camera, axis=1)
        weights = start / (1 + (errors / (np.median(errors) + 0.02)) ** 2)
    return (vectors - cv2.transform(basis, camera.T)) / np.float32(max(height, width))
