"""A gap is the frames between two masks. Its labels depend on the masks that it names, alone."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

HELD = 240  # frames before a mask are followed backwards from it, at most, since they must wait
SHORT = 15  # in so few frames between two empty masks, the object is taken to stay away


class Gap(NamedTuple):
    frames: range
    before: int | None  # the masks at its ends
    after: int | None

    @property
    def ends(self) -> list[int]:
        return [x for x in (self.before, self.after) if x is not None]

    @property
    def turn(self) -> int:
        """Return the first frame that is followed backwards."""
        if self.after is None:
            return self.frames.stop
        middle = 0 if self.before is None else (self.before + self.after) // 2 + 1
        return max(middle, self.after - HELD)

    def weight(self, end: int, index: int) -> float:
        """Return how far a frame may take after the mask at one end, from 1 to 0."""
        span = min(len(self.frames) + 1, SHORT) if self.ends[1:] else SHORT
        return max(1 - abs(index - end) / span, 0)

    def references(self, shown: Sequence[int]) -> list[int]:
        """Return the masks to match against, of the sorted positions that show the object."""
        place = bisect_left(shown, self.frames.start)
        near = shown[max(place - 1, 0) : place + 1]
        if ends := [x for x in near if x in self.ends]:
            return ends
        return [] if len(self.ends) == 2 and len(self.frames) <= SHORT else list(near[:1])


def gaps_of(masked: Sequence[int], length: int) -> list[Gap]:
    ends = pairwise([None, *masked, None])
    gaps = (
        Gap(range(0 if a is None else a + 1, length if b is None else b), a, b) for a, b in ends
    )
    return [gap for gap in gaps if gap.frames]
