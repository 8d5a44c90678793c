"""The extra outputs are for people and editors: an overlay video, and cut-outs with alpha."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.images import write_png
from ugpl.reports.overlay import write_overlay
from ugpl.system.console import progress
from ugpl.system.files import replacing
from ugpl.system.threads import prefetch


@dataclass(frozen=True)
class ExtraOutputs:
    overlay: bool = False
    cutouts: bool = False

    def write(self, clips: list[Clip], out: Path) -> None:
        """Write into each clip's folder, from the maps there. What is there already stays."""
        jobs = [
            (write, clip, out / clip.name / name)
            for wanted, write, name in (
                (self.overlay, write_overlay, "overlay.mp4"),
                (self.cutouts, _write_cutouts, "cutouts"),
            )
            for clip in clips
            if wanted and not (out / clip.name / name).exists()
        ]
        if not jobs:
            return
        with progress("views", sum(clip.length for _, clip, _ in jobs)) as advance:
            for write, clip, path in jobs:
                with replacing(path) as temporary:
                    write(temporary, clip, _maps(clip, out, advance))


def _maps(clip: Clip, out: Path, advance: Callable[[], None]) -> Iterator[np.ndarray]:
    for index in range(clip.length):
        yield clip.read_map(out, index)
        advance()


def _write_cutouts(folder: Path, clip: Clip, maps: Iterable[np.ndarray]) -> None:
    folder.mkdir()
    pairs = enumerate(zip(clip.read_with_alpha(), maps, strict=True))
    files = ((folder / clip.map_name(index), _cutout(*pair)) for index, pair in pairs)
    list(prefetch(lambda file: write_png(*file), files))


def _cutout(frame: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """What is wholly transparent is black, so that the background is gone and not just hidden."""
    alpha = cv2.multiply(grey, np.ascontiguousarray(frame[..., 3]), scale=1 / 255)
    return np.dstack([frame[..., :3] * (alpha > 0)[..., None], alpha])
