"""`ugpl label` works in rounds. An earlier round is moved aside, and is never deleted."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ugpl.data.cache import clear_cache
from ugpl.data.clips import Clip
from ugpl.errors import UgplError, some
from ugpl.formats import manifest
from ugpl.formats.log import LOG
from ugpl.formats.run_record import RUN_RECORD, RunRecord
from ugpl.models.registry import CACHED
from ugpl.system.console import say
from ugpl.system.files import remove_if_empty
from ugpl.training.state import PROGRESS

# One round writes these, beside the sequences and its saved state.
ROUND_FILES = (
    "labeler.safetensors", "events.out.tfevents.*.labeler", LOG, "scores.json",
    "report.html", "doubt.csv", "doubt.html", "config.yaml",
)  # fmt: skip


@dataclass(frozen=True)
class Rounds:
    run: Path
    folder: Path  # holds a numbered folder for each earlier round
    cache: Path
    state: Path

    def last_labeler(self) -> Path | None:
        """Return the labeler of the last round that finished one."""
        files = (self.folder / f"{n}/labeler.safetensors" for n in self._numbers()[::-1])
        return next((file for file in files if file.exists()), None)

    def end_if_changed(self, stored: RunRecord, now: RunRecord, clips: list[Clip]) -> None:
        """Move aside the labels that do not follow the present masks. They may hold edits."""
        present = [clip for clip in clips if os.path.lexists(self.run / clip.name)]
        theirs = manifest.read(self.run)  # what other commands have written here
        ours = stored.footage if (self.run / "labeler.safetensors").exists() else {}
        if (self.run / manifest.MANIFEST).exists():
            manifest.write(self.run, theirs)  # without sequences that are gone
        if unknown := [x.name for x in present if x.name not in ours and x.name not in theirs]:
            raise UgplError(
                f"{self.run} already holds {some(unknown)}, which this run did not make. "
                "Move that away, or choose another --out."
            )
        changed = stored.data != now.data or any(x.name in theirs for x in present)
        # A run with no digest of its content may have read the same files in another way.
        doubted = (x.thinned(now.identity["every"]) for x in present if not stored.content)
        if not (changed or any(map(self._contradicts_masks, doubted))):
            return
        clear_cache(self.cache, now.footage, CACHED)
        saved = [x for x in self.state.glob("labeler-*") if (x / PROGRESS).exists()]
        kept = self._move_aside([*(self.run / clip.name for clip in present), *saved])
        remove_if_empty(self.state)
        if theirs:
            manifest.write(self.run, manifest.read(self.run))  # without what has moved
        say(f"The masks have changed. The earlier labels and labeler are moved to {kept}.")

    def _move_aside(self, more: Iterable[Path]) -> Path:
        """Move these paths and the round's own files into a new folder, and return it."""
        kept = self.folder / str(1 + max(self._numbers(), default=0))
        kept.mkdir(parents=True)
        for path in [*more, *(x for pattern in ROUND_FILES for x in self.run.glob(pattern))]:
            if path.exists():
                target = kept / path.relative_to(self.run)
                target.parent.mkdir(exist_ok=True)
                path.rename(target)
        shutil.copy(self.run / RUN_RECORD, kept)  # the folder is never without its record
        return kept

    def _contradicts_masks(self, clip: Clip) -> bool:
        """Say whether one of the clip's labels is not the mask that its frame has now."""
        return any(
            not np.array_equal(clip.read_map(self.run, index), mask.read())
            for index, mask in clip.masks.items()
            if (self.run / clip.name / clip.map_name(index)).exists()
        )

    def _numbers(self) -> list[int]:
        return sorted(int(x.name) for x in self.folder.glob("*") if x.name.isdecimal())
