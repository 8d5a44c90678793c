"""Each frame's prior: the masks before and after it, carried to it by flow and blended."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from ugpl.data import warping
from ugpl.data.clips import Clip
from ugpl.data.flow import grey_of
from ugpl.data.focus import FAINTEST
from ugpl.data.images import size_of
from ugpl.threads import prefetch

HELD_BYTES = 2**28  # of the frames that wait for the next mask. Past this they wait on disk.
# Flow alone loses an object. This many frames from its mask, and then at this interval, a label
# takes the place of what is carried.
RENEWED_FROM, RENEWED_EVERY = 10, 5

Refine = Callable[[np.ndarray, np.ndarray], np.ndarray]  # a frame and its prior, to its label
Prior = tuple[int, np.ndarray, np.ndarray]  # a frame's position, the frame and its prior


def unmasked_priors(clip: Clip, side: int, refine: Refine | None = None) -> Iterator[Prior]:
    """For each frame without a mask, in no set order. Without `refine`, from flow alone."""
    bare = {index for index in range(clip.length) if index not in clip.masks}
    return _sweep(clip, side, range(clip.length if bare else 0), bare, refine)


def masked_priors(clip: Clip, side: int) -> Iterator[Prior]:
    """For each frame with a mask, from the neighbouring masks alone. A lone mask is its own."""
    return _sweep(clip, side, range(min(clip.masks), max(clip.masks) + 1), set(clip.masks), None)


def _sweep(
    clip: Clip, side: int, span: range, wanted: set[int], refine: Refine | None
) -> Iterator[Prior]:
    """Carry each mask forward. On reaching one, carry it back through the frames that wait."""
    last, source, size = max(clip.masks), 0, None
    ahead: np.ndarray | None = None
    with SpooledTemporaryFile(HELD_BYTES) as spool:
        waiting: list[int] = []
        for index, (frame, steps) in zip(span, _with_steps(clip.read(span), side), strict=False):
            size = size or warping.flow_size(size_of(frame), side)
            arrived = ahead
            if index in clip.masks:
                source = index
                ahead = behind = warping.start(clip.masks[index].read(), size)
                for earlier, picture, before, step in _taken_back(spool, waiting):
                    behind = warping.carry(behind, step)
                    if earlier in wanted:
                        yield earlier, picture, warping.blend(before, behind)
                        behind = _renewed(behind, picture, source - earlier, refine)
            if index < last:
                waiting.append(spool.tell())
                held = (frame, arrived) if index in wanted else (None, None)
                pickle.dump((index, *held, steps[1]), spool)
            elif index in wanted:
                yield index, frame, warping.blend(ahead if arrived is None else arrived)
            if ahead is not None and steps:
                ahead = warping.carry(_renewed(ahead, frame, index - source, refine), steps[0])


def _renewed(
    carried: np.ndarray, frame: np.ndarray, distance: int, refine: Refine | None
) -> np.ndarray:
    if not refine or distance < RENEWED_FROM or distance % RENEWED_EVERY:
        return carried
    prior = warping.blend(carried)
    if prior.max() <= FAINTEST:  # a label would be a guess, which must not spread
        return carried
    return warping.with_mask(carried, refine(frame, prior))


def _with_steps(frames: Iterable[np.ndarray], side: int) -> Iterator[tuple[np.ndarray, tuple]]:
    """Each frame, with the steps onto the next frame and back. The last has none."""
    size = None

    def with_greys() -> Iterator[Any]:
        nonlocal size
        for frame in frames:
            size = size or warping.flow_size(size_of(frame), side)
            yield frame, grey_of(frame, size)
        yield None, None

    def stepped(pair: Any) -> tuple[np.ndarray, tuple]:
        (frame, grey), (_, following) = pair
        return frame, () if following is None else warping.steps_between(grey, following)

    return prefetch(stepped, pairwise(with_greys()))


def _taken_back(spool: Any, places: list[int]) -> Iterator[Any]:
    """What this process put in its own nameless file, the last first. Both end up empty."""
    while places:
        spool.seek(places.pop())
        yield pickle.load(spool)
    spool.seek(0)
    spool.truncate()
