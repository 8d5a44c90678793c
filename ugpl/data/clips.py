"""A clip: a video file or a folder of frames, with the masks and flow that it has."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ugpl.data.images import read_picture
from ugpl.data.video import read_video


@dataclass(frozen=True)
class Clip:
    name: str
    source: Path
    files: tuple[Path, ...] = ()  # the frames, unless the source is a video
    masks: dict[int, Path] = field(default_factory=dict)  # by frame position, in order
    flow: dict[int, Path] = field(default_factory=dict)
    length: int = 0  # known once `checks.checked` has read the clip through

    def frame_name(self, index: int) -> str:
        return self.files[index].stem if self.files else f"{index:05d}"

    def read(self, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
        """The frames at these positions, in the clip's order; by default all."""
        wanted = None if indices is None else set(indices)
        if not self.files:
            return read_video(self.source, wanted)
        chosen = self.files if wanted is None else [self.files[index] for index in sorted(wanted)]
        return map(read_picture, chosen)

    def thinned(self, every: int) -> "Clip":
        """The clip with only each Nth mask, from the first. Training sees no other form."""
        return replace(self, masks=dict(list(self.masks.items())[::every]))

    def withheld(self, every: int) -> "Clip":
        """The clip with only the masks that `thinned` drops."""
        kept = self.thinned(every).masks
        return replace(self, masks={i: path for i, path in self.masks.items() if i not in kept})


def nearest(labelled: Sequence[int], index: int) -> int:
    """The closest of the sorted positions, the earlier on a tie."""
    after = bisect_left(labelled, index)
    return min(labelled[max(after - 1, 0) : after + 1], key=lambda other: abs(other - index))
