"""Training frames, masks and flow, decoded once and kept on disk for access in any order."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np

from ugpl.console import progress
from ugpl.data import flow
from ugpl.data.clips import Clip
from ugpl.data.images import read_picture, resize, size_of
from ugpl.data.masks import read_mask
from ugpl.files import replacing
from ugpl.threads import prefetch

HEADROOM = 1.5  # times the network's side, so that a crop is never enlarged


class Cache:
    def __init__(self, folder: Path, side: int) -> None:
        self.folder = folder
        self.side = side

    def get(self, kind: str, clip: Clip, index: int) -> np.ndarray:
        """`kind` is "frame", "flow", or "mask", which covers pseudo labels too."""
        return np.load(self._path(kind, clip, index))

    def fill(
        self, clips: list[Clip], wanted: Mapping[str, Collection[int]], labels: Path | None = None
    ) -> None:
        """Store each clip's wanted frames and masks; given `labels`, their flow and labels too."""
        kinds = ("frame", "mask", "flow") if labels else ("frame", "mask")

        def jobs() -> Iterator[tuple[Clip, flow.FramePair]]:
            for clip in clips:
                indices = sorted(wanted[clip.name])
                if labels:
                    items = (x for x in flow.frame_pairs(clip.read()) if x[0] in wanted[clip.name])
                else:  # no flow, so no neighbours to read
                    items = (
                        (i, x, (x, x)) for i, x in zip(indices, clip.read(indices), strict=True)
                    )
                yield from ((clip, item) for item in items)

        def store(job: tuple[Clip, flow.FramePair]) -> None:
            clip, (index, frame, pair) = job
            for kind in kinds:
                if (path := self._path(kind, clip, index)).exists():
                    continue
                if kind == "flow":
                    array = flow.flow_of(clip, index, pair, self.side)
                elif kind == "frame":
                    array = self._shrink(frame)
                elif labels and index not in clip.masks:
                    label = labels / clip.name / f"{clip.frame_name(index)}.png"
                    array = self._shrink(read_picture(label, "L"))
                else:
                    array = self._shrink(read_mask(clip.masks[index]))
                with replacing(path) as temporary:
                    np.save(temporary, array)

        with progress("flow" if labels else "frames", sum(map(len, wanted.values()))) as advance:
            for _ in prefetch(store, jobs()):
                advance()

    def _shrink(self, picture: np.ndarray) -> np.ndarray:
        width, height = (min(length, round(HEADROOM * self.side)) for length in size_of(picture))
        return resize(picture, (width, height))

    def _path(self, kind: str, clip: Clip, index: int) -> Path:
        return self.folder / clip.name / f"{index:05d}.{kind}.npy"
