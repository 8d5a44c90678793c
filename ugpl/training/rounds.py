"""The earlier rounds of `ugpl label`, which are moved aside and never deleted."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.images import read_picture
from ugpl.ledger import RUN_RECORD

# What one round writes, beside the sequences and its saved state.
ROUND_FILES = (
    "labeler.safetensors", "events.out.tfevents.*.labeler", "metrics.jsonl", "scores.json",
    "report.html", "doubt.csv", "doubt.html", "config.yaml",
)  # fmt: skip


class Rounds:
    def __init__(self, run: Path, folder: Path) -> None:
        self.run, self.folder = run, folder

    def end(self, more: Iterable[Path]) -> Path:
        """Move these paths and the round's own files into a new folder, which is returned."""
        kept = self.folder / str(1 + max(self._numbers(), default=0))
        kept.mkdir(parents=True)
        for path in [*more, *(x for pattern in ROUND_FILES for x in self.run.glob(pattern))]:
            if path.exists():
                target = kept / path.relative_to(self.run)
                target.parent.mkdir(exist_ok=True)
                path.rename(target)
        shutil.copy(self.run / RUN_RECORD, kept)  # the folder is never without its record
        return kept

    def last_labeler(self) -> Path | None:
        """That of the last round to have finished one."""
        files = (self.folder / f"{n}/labeler.safetensors" for n in self._numbers()[::-1])
        return next((file for file in files if file.exists()), None)

    def _numbers(self) -> list[int]:
        return sorted(int(x.name) for x in self.folder.glob("*") if x.name.isdecimal())


def contradicts_masks(labels: Path, clip: Clip) -> bool:
    """Whether the clip has labels, and one is not the mask that its frame has now."""
    files = {index: labels / clip.name / clip.map_name(index) for index in clip.masks}
    return any(
        path.exists() and not np.array_equal(read_picture(path, "L"), clip.masks[index].read())
        for index, path in files.items()
    )
