"""A frame's prior is the masks before and after it, carried to it by flow and blended."""

import os
import pickle
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise, zip_longest
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.flow import grey_of, scaled_to
from ugpl.data.images import resize, size_of
from ugpl.models.guided import warping
from ugpl.models.guided.focus import FAINTEST, SHARP_HEADROOM
from ugpl.system.threads import prefetch

HELD_BYTES = 2**26  # of the small pictures that wait for the next mask. More wait on disk.
PIECE = 32  # frames whose flow is held at once. In a longer gap, flow is computed twice.
# Flow alone loses an object. This many frames from its mask, and then at this interval, a label
# takes the place of what is carried.
RENEWED_FROM, RENEWED_EVERY = 10, 5

Refine = Callable[[np.ndarray, np.ndarray], np.ndarray]  # a frame and its prior, to its label
Prior = tuple[int, np.ndarray, np.ndarray]  # a frame's position, the frame and its prior
Steps = tuple[np.ndarray, np.ndarray]  # onto the next frame, and back from it


def unmasked_priors(clip: Clip, side: int, refine: Refine | None = None) -> Iterator[Prior]:
    """Yield the prior of each frame without a mask. Without `refine`, it comes from flow alone."""
    bare = {index for index in range(clip.length) if index not in clip.masks}
    return _sweep(clip, side, range(clip.length), bare, refine) if bare else iter(())


def masked_priors(clip: Clip, side: int) -> Iterator[Prior]:
    """Yield each masked frame's prior, from the neighbouring masks alone.

    A lone mask is its own.
    """
    return _sweep(clip, side, range(min(clip.masks), max(clip.masks) + 1), clip.masks, None)


def _sweep(
    clip: Clip, side: int, span: range, wanted: Collection[int], refine: Refine | None
) -> Iterator[Prior]:
    """Carry each mask forward, to meet the next one that is carried back.

    The clip is read twice, so that no frame has to wait at its full size.
    """
    frames, source = clip.read(wanted), 0
    ahead: np.ndarray | None = None
    for index, start, behind, onward in _looking_ahead(clip, side, span, refine):
        frame = next(frames) if index in wanted else None
        if frame is not None:
            sides = [x for x in (ahead, behind) if x is not None] or [start]
            yield index, frame, warping.blend(*sides)
        if start is not None:
            source, ahead = index, start
        if ahead is not None and onward is not None:
            if refine and frame is not None and _renews(index - source):
                ahead = _renewed(ahead, frame, refine)
            ahead = warping.carry(ahead, onward)


def _looking_ahead(clip: Clip, side: int, span: range, refine: Refine | None) -> Iterator[Any]:
    """Yield each frame's position, its own mask, the next mask as carried, and its onward step."""
    frames = clip.read(span)
    first = next(frames)
    size = warping.flow_size(size_of(first), side)
    pictures = prefetch(lambda frame: (frame, grey_of(frame, size)), chain([first], frames))

    def start(index: int) -> np.ndarray | None:
        return warping.start(clip.masks[index].read(), size) if index in clip.masks else None

    frame, grey = next(pictures)
    own = start(span.start)  # only a gap's first frame can have a mask
    for begin, end in pairwise(sorted({span.start, *clip.masks})):
        with SpooledTemporaryFile(HELD_BYTES) as file:
            gap = _Gap(file, range(begin, end), side, refine)
            for index in range(begin, end):
                gap.add(index, frame, grey)
                frame, grey = next(pictures)
            gap.add(end, frame, grey)
            following = start(end)
            for index, behind, onward in gap.carried_back(following):
                yield index, own if index == begin else None, behind, onward
        own = following
    greys = chain([grey], (grey for _, grey in pictures))
    last = max(clip.masks)
    for index, steps in zip_longest(range(last, span.stop), _steps(greys)):
        yield index, own if index == last else None, None, steps and steps[0]


class _Gap:
    """It keeps small copies of the frames up to a mask, in a nameless file of
    this process's own.
    """

    def __init__(self, file: IO[bytes], span: range, side: int, refine: Refine | None) -> None:
        self.file, self.span, self.side, self.refine = file, span, side, refine
        self.places: dict[tuple[str, int], int] = {}

    def add(self, index: int, frame: np.ndarray, grey: np.ndarray) -> None:
        self._put("grey", index, grey)
        if self.refine and _renews(self.span.stop - index):
            longest = SHARP_HEADROOM * self.side
            if max(size_of(frame)) > longest:
                frame = resize(frame, scaled_to(size_of(frame), longest))
            self._put("frame", index, frame)

    def carried_back(self, mask: Any) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each position in order, with the mask as it arrives there, and the onward step.

        A first pass keeps only what arrives at each piece's end, from which the second starts.
        """
        pieces = [self.span[i : i + PIECE] for i in range(0, len(self.span), PIECE)]
        self._put("carried", self.span.stop, mask)
        for piece in reversed(pieces[1:]):
            self._put("carried", piece.start, self._through(piece)[1])
        for piece in pieces:
            yield from reversed(self._through(piece)[0])

    def _through(self, piece: range) -> tuple[list[tuple[int, np.ndarray, np.ndarray]], np.ndarray]:
        """Return each frame's result, the last first, and what goes on to the piece before."""
        steps = list(_steps(map(partial(self._get, "grey"), range(piece.start, piece.stop + 1))))
        carried, results = self._get("carried", piece.stop), []
        for index in reversed(piece):
            onward, back = steps.pop()
            carried = warping.carry(carried, back)
            results.append((index, carried, onward))
            if self.refine and index > self.span.start and ("frame", index) in self.places:
                carried = _renewed(carried, self._get("frame", index), self.refine)
        return results, carried

    def _put(self, kind: str, index: int, array: np.ndarray) -> None:
        self.places[kind, index] = self.file.seek(0, os.SEEK_END)
        pickle.dump(array, self.file)

    def _get(self, kind: str, index: int) -> np.ndarray:
        self.file.seek(self.places[kind, index])
        return pickle.load(self.file)


def _renews(distance: int) -> bool:
    return distance >= RENEWED_FROM and distance % RENEWED_EVERY == 0


def _renewed(carried: np.ndarray, frame: np.ndarray, refine: Refine) -> np.ndarray:
    prior = warping.blend(carried)
    if prior.max() <= FAINTEST:  # a label would be a guess, which must not spread
        return carried
    return warping.with_mask(carried, refine(frame, prior))


def _steps(greys: Iterable[np.ndarray]) -> Iterator[Steps]:
    return prefetch(lambda pair: warping.steps_between(*pair), pairwise(greys))
