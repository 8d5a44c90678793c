"""The cache keeps what a task has decoded or computed on disk, for access in any order."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from ugpl.data.clips import Clip, Frame
from ugpl.system.console import progress
from ugpl.system.files import remove_if_empty, remove_partial, replacing
from ugpl.system.threads import prefetch

STILLS = ".stills-"  # starts the names of the clips that still images are cached under


class Cache:
    """It holds arrays by their frame and their name, such as "frame" or "flow"."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, frame: Frame, *names: str) -> list[np.ndarray]:
        return [np.asarray(np.load(self._path(frame, name), mmap_mode="r")) for name in names]

    def fill(
        self,
        frames: Iterable[Frame],
        names: Sequence[str],
        read: Callable[[Clip, list[int]], Iterable[tuple]],
        make: Callable[..., Sequence[np.ndarray]],
    ) -> None:
        """Store the named arrays of each frame that lacks them.

        `read(clip, positions)` gives a tuple for each position, which starts with that position.
        `make(clip, *that tuple)` returns the arrays, and runs on several threads.
        """
        lacking: dict[str, tuple[Clip, list[int]]] = {}
        distinct = {(index, clip.name): clip for clip, index in frames}
        for (index, _), clip in sorted(distinct.items()):
            if not all(self._path((clip, index), name).exists() for name in names):
                lacking.setdefault(clip.name, (clip, []))[1].append(index)

        def store(job: tuple) -> None:
            for name, array in zip(names, make(*job), strict=True):
                content = io.BytesIO()  # NumPy's own write does not say that a disk is full
                np.save(content, array)
                with replacing(self._path(job[:2], name)) as temporary:
                    temporary.write_bytes(content.getbuffer())

        jobs = ((clip, *item) for clip, indices in lacking.values() for item in read(clip, indices))
        with progress("cache", sum(len(indices) for _, indices in lacking.values())) as advance:
            for _ in prefetch(store, jobs):
                advance()

    def _path(self, frame: Frame, name: str) -> Path:
        return self.folder / frame[0].name / f"{frame[1]:05d}.{name}.npy"


def clear_cache(folder: Path, clip_names: Iterable[str], names: Iterable[str]) -> None:
    """Remove these clips' arrays of these names, and the folders that this leaves empty."""
    own = re.compile(rf"\d{{5,}}\.({'|'.join(map(re.escape, names))})\.npy")
    for name in clip_names:
        for inner in (*(folder / name).glob("[0-9]*/"), folder / name):  # objects, then the clip
            remove_partial(inner)
            for path in [x for x in inner.glob("*.npy") if own.fullmatch(x.name)]:
                path.unlink()
            remove_if_empty(inner)
    remove_if_empty(folder)
