"""A clip is a video file or a folder of frames, with the masks and flow that it has."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from ugpl.data.conventions import NO_CONVENTIONS, Conventions
from ugpl.data.images import read_picture
from ugpl.data.masks import Mask
from ugpl.data.names import folded
from ugpl.data.video import read_video
from ugpl.errors import UgplError


@dataclass(frozen=True)
class Clip:
    name: str
    source: Path
    files: tuple[Path, ...] = ()  # the frames, unless the source is a video
    masks: Mapping[int, Mask] = field(default_factory=dict)  # by frame position, in order
    flow: Mapping[int, Path] = field(default_factory=dict)
    length: int = 0  # known once `checks.checked` has read the clip through
    digest: str = ""  # of the footage's bytes, and known at the same time
    dataset: str = ""
    own_name: str = ""  # where `distinct` has put the dataset's name before it
    sparse: bool = False  # --every leaves its masks alone
    stills: bool = False  # the frames are unrelated pictures
    conventions: Conventions = NO_CONVENTIONS
    # Each object's own masks, where they are on different frames. `masks` are then incomplete.
    objects: tuple[Mapping[int, Mask], ...] = ()
    reads_ahead: ClassVar[bool] = True  # another thread may read its frames

    @property
    def footage(self) -> tuple[Path, ...]:
        return self.files or (self.source,)

    @property
    def lacks_flow(self) -> bool:
        return not self.flow and self.length > 1

    def frame_name(self, index: int) -> str:
        return self.files[index].stem if self.files else f"{index:05d}"

    def map_name(self, index: int) -> str:
        return f"{self.frame_name(index)}.png"

    def mask_name(self, index: int) -> str | None:
        """Return the name that a mask of this frame should have, if the stated
        numbering has one.
        """
        numbering = self.conventions.numbering
        if not numbering or numbering.as_named:
            return self.map_name(index)
        return None if (number := numbering.number(index)) is None else f"{number:05d}.png"

    def by_object(self) -> list["Clip"]:
        """Return clips of the same frames whose masks are each complete."""
        parts = enumerate(self.objects)
        return [replace(self, name=f"{self.name}/{n}", masks=x, objects=()) for n, x in parts] or [
            self
        ]

    def read(self, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
        """Yield the frames at these positions, in the clip's order; by default all."""
        return self._read(indices, alpha=False)

    def read_with_alpha(self, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
        return self._read(indices, alpha=True)

    def _read(self, indices: Iterable[int] | None, alpha: bool) -> Iterator[np.ndarray]:
        wanted = None if indices is None else set(indices)
        if not self.files:
            return read_video(self.source, wanted, alpha)
        chosen = self.files if wanted is None else [self.files[index] for index in sorted(wanted)]
        return (read_picture(path, "RGBA" if alpha else "RGB") for path in chosen)

    def read_numbered(self, indices: Sequence[int] | None) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each of these sorted positions with its frame, or with None every frame."""
        frames = self.read(indices)
        return enumerate(frames) if indices is None else zip(indices, frames, strict=True)

    def read_map(self, maps: Path, index: int) -> np.ndarray:
        """Read a frame's map or label from a folder that ugpl has written."""
        return read_picture(maps / self.name / self.map_name(index), "L")

    def thinned(self, every: int) -> "Clip":
        """Return the clip with only each Nth mask, from the first. Training sees no other form."""
        return self if self.sparse else replace(self, masks=dict(list(self.masks.items())[::every]))

    def withheld(self, every: int) -> "Clip":
        """Return the clip with only the masks that `thinned` drops."""
        return self.without_masks(self.thinned(every).masks)

    def without_masks(self, positions: Container[int]) -> "Clip":
        return replace(self, masks={i: x for i, x in self.masks.items() if i not in positions})


Frame = tuple[Clip, int]  # a clip, and a position in it


def distinct(clips: Sequence[Clip]) -> list[Clip]:
    """Rename clips of one name, which would write to one folder. ViSal's car becomes ViSal-car."""
    uses = Counter(folded(clip.name) for clip in clips)
    renamed = [
        replace(clip, name=f"{clip.dataset}-{clip.name}", own_name=clip.name)
        if uses[folded(clip.name)] > 1
        else clip
        for clip in clips
    ]
    seen: dict[str, int] = {}
    for index, clip in enumerate(renamed):
        if (first := seen.setdefault(folded(clip.name), index)) != index:
            raise UgplError(
                f"{clips[first].source} and {clip.source} have the same name. Rename one."
            )
    return renamed


def nearest(labelled: Sequence[int], index: int) -> int:
    """Return the closest of the sorted positions, the earlier on a tie."""
    after = bisect_left(labelled, index)
    return min(labelled[max(after - 1, 0) : after + 1], key=lambda other: abs(other - index))
