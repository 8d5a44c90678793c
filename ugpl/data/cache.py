"""Training frames, masks and flow, decoded once and kept on disk for access in any order."""

import io
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ugpl.console import progress
from ugpl.data import flow
from ugpl.data.clips import Clip
from ugpl.data.focus import SHARP_HEADROOM
from ugpl.data.images import read_picture, resize, size_of
from ugpl.data.priors import masked_priors
from ugpl.files import remove_if_empty, remove_partial, replacing
from ugpl.threads import prefetch

HEADROOM = 1.5  # times the network's side, so that a crop is never enlarged
GUIDED = ("sharp-frame", "prior", "sharp-mask")  # the refiner's kinds, all of one size
OWN_FILE = re.compile(rf"\d{{5,}}\.(frame|mask|flow|{'|'.join(GUIDED)})\.npy")

Wanted = list[tuple[Clip, dict[int, None]]]  # each clip's positions, as a sorted set


class Cache:
    def __init__(self, folder: Path, side: int) -> None:
        self.folder = folder
        self.side = side

    def get(self, kind: str, clip: Clip, index: int) -> np.ndarray:
        """`kind` is "frame", "flow", "mask", which covers pseudo labels too, or in GUIDED."""
        return np.asarray(np.load(self._path(kind, clip, index), mmap_mode="r"))

    def fill_masked(self, clips: list[Clip]) -> None:
        """Store the frames that have masks, and those masks."""
        wanted = self._lacking(((x, i) for x in clips for i in x.masks), "frame", "mask")
        jobs = (
            (clip, index, frame)
            for clip, indices in wanted
            for index, frame in zip(indices, clip.read(indices), strict=True)
        )

        def store(clip: Clip, index: int, frame: np.ndarray) -> None:
            self._save("frame", clip, index, self._shrink(frame))
            self._save("mask", clip, index, self._shrink(clip.masks[index].read()))

        _store_all("frames", store, jobs, wanted)

    def fill_guided(self, clips: list[Clip]) -> None:
        """Store the frames that have masks, those masks, and what their neighbours foretell."""
        wanted = self._lacking(((x, i) for x in clips for i in x.masks), *GUIDED)
        jobs = (
            (clip, *item)
            for clip, indices in wanted
            for item in masked_priors(clip, self.side)
            if item[0] in indices
        )

        def store(clip: Clip, index: int, frame: np.ndarray, prior: np.ndarray) -> None:
            scale = min(SHARP_HEADROOM * self.side / max(size_of(frame)), 1)
            width, height = (max(round(scale * length), 1) for length in size_of(frame))
            for kind, picture in zip(GUIDED, (frame, prior, clip.masks[index].read()), strict=True):
                self._save(kind, clip, index, resize(picture, (width, height)))

        _store_all("priors", store, jobs, wanted)

    def fill_with_flow(self, frames: Iterable[tuple[Clip, int]], labels: Path) -> None:
        """Store these frames, their flow, and their masks or else their labels."""
        wanted = self._lacking(frames, "frame", "mask", "flow")
        jobs = (
            (clip, *item)
            for clip, indices in wanted
            for item in flow.frame_pairs(clip.read())
            if item[0] in indices
        )

        def store(clip: Clip, index: int, frame: np.ndarray, pair: Any) -> None:
            mask, label = clip.masks.get(index), labels / clip.name / clip.map_name(index)
            self._save("frame", clip, index, self._shrink(frame))
            self._save(
                "mask", clip, index, self._shrink(mask.read() if mask else read_picture(label, "L"))
            )
            self._save("flow", clip, index, flow.flow_of(clip, index, pair, self.side))

        _store_all("flow", store, jobs, wanted)

    def _lacking(self, frames: Iterable[tuple[Clip, int]], *kinds: str) -> Wanted:
        """The frames that are not stored yet, so that a clip with none is not decoded."""
        wanted: dict[str, tuple[Clip, dict[int, None]]] = {}
        for clip, index in sorted(frames, key=lambda frame: frame[1]):
            if not all(self._path(kind, clip, index).exists() for kind in kinds):
                wanted.setdefault(clip.name, (clip, {}))[1][index] = None
        return list(wanted.values())

    def _save(self, kind: str, clip: Clip, index: int, array: np.ndarray) -> None:
        content = io.BytesIO()  # NumPy's own write does not say that a disk is full
        np.save(content, array)
        with replacing(self._path(kind, clip, index)) as temporary:
            temporary.write_bytes(content.getbuffer())

    def _shrink(self, picture: np.ndarray) -> np.ndarray:
        width, height = (min(length, round(HEADROOM * self.side)) for length in size_of(picture))
        return resize(picture, (width, height))

    def _path(self, kind: str, clip: Clip, index: int) -> Path:
        return self.folder / clip.name / f"{index:05d}.{kind}.npy"


def clear_cache(folder: Path, clip_names: Iterable[str]) -> None:
    """Remove the cache's own files of these clips, and the folders that this leaves empty."""
    for name in clip_names:
        for inner in (*(folder / name).glob("[0-9]*/"), folder / name):  # objects, then the clip
            remove_partial(inner)
            for path in [x for x in inner.glob("*.npy") if OWN_FILE.fullmatch(x.name)]:
                path.unlink()
            remove_if_empty(inner)
    remove_if_empty(folder)


def _store_all(
    title: str, store: Callable[..., None], jobs: Iterable[tuple], wanted: Wanted
) -> None:
    with progress(title, sum(len(indices) for _, indices in wanted)) as advance:
        for _ in prefetch(lambda job: store(*job), jobs):
            advance()
