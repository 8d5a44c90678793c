"""A stage in progress is saved so that either framework can go on from the same step."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ugpl.backends.trainer import Trainer
from ugpl.errors import UgplError
from ugpl.formats import checkpoint
from ugpl.formats.checkpoint import OPTIMIZER, Checkpoint
from ugpl.formats.tensors import Weights
from ugpl.system.files import remove_if_empty, remove_whole, replacing

PROGRESS = "progress.json"
SAVE_SHARE = 0.02  # a kill should cost at most this share of a stage's steps
SAVE_SECONDS = 600  # and at most this much time
WORK_PER_SAVE = 20  # times what the last save took, so that a slow disk costs 5% at most


@dataclass
class Progress:
    batch: int  # over all ranks
    step: int = 0  # steps done
    seconds: float = 0.0
    unlogged: list[dict[str, float]] = field(default_factory=list)  # the latest steps' losses
    scaler: dict[str, float] = field(default_factory=dict)


class SaveClock:
    """It says when to save. That has no effect on the result, so it may look at the time."""

    def __init__(self, step: int, total: int, now: Callable[[], float] = time.monotonic) -> None:
        self.step, self.total, self.now = step, total, now
        self.saved, self.cost = now(), 0.0

    def is_due(self, step: int) -> bool:
        worked = self.now() - self.saved
        wanted = step - self.step >= SAVE_SHARE * self.total or worked >= SAVE_SECONDS
        return wanted and step < self.total and worked >= WORK_PER_SAVE * self.cost

    def save(self, step: int, write: Callable[[], None]) -> None:
        started = self.now()
        write()
        self.step, self.saved = step, self.now()
        self.cost = self.saved - started


class SavedState:
    """It is `<folder>/<stage>-<step>/`, which appears whole and only then replaces
    the one before.
    """

    def __init__(self, folder: Path, stage: str, described: Mapping[str, Checkpoint]) -> None:
        self.folder, self.stage, self.described = folder, stage, described

    @property
    def latest(self) -> Path | None:
        return next(reversed(self._all()), None)

    @property
    def finished(self) -> Path:
        """This folder keeps the optimisers' state of a finished stage, for `--extend`."""
        return self.folder / f"{self.stage}-finished"

    def save(self, trainer: Trainer, weights: dict[str, Weights], progress: Progress) -> None:
        with replacing(self.folder / f"{self.stage}-{progress.step}") as folder:
            for role, network in self.described.items():
                saved = replace(network, weights=weights[role])
                saved.with_last(steps=progress.step).save(folder / f"{role}.safetensors")
            self._save_optimizers(trainer, progress, folder)
        for older in self._all()[:-1]:
            remove_whole(older)

    def finish(self, trainer: Trainer, progress: Progress) -> None:
        if self.finished.exists():  # from an attempt that was killed before its checkpoint
            remove_whole(self.finished)
        with replacing(self.finished) as folder:
            self._save_optimizers(trainer, progress, folder)

    def _save_optimizers(self, trainer: Trainer, progress: Progress, folder: Path) -> None:
        for role, state in trainer.optimizer_state().items():
            bare: dict = {"flow": None, "seen": {}, "history": ()}
            own = replace(self.described[role], network=role + OPTIMIZER, weights=state, **bare)
            own.save(folder / f"{own.network}.safetensors")
        (folder / PROGRESS).write_text(json.dumps(asdict(progress)))

    def progress(self) -> Progress | None:
        if not self.latest:
            return None
        try:
            return Progress(**json.loads((self.latest / PROGRESS).read_bytes()))
        except (ValueError, TypeError) as error:
            raise UgplError(
                f"{self.latest} is damaged. Remove it, to start that stage again."
            ) from error

    def tensors(self, suffix: str = "") -> dict[str, Weights]:
        """Return each network's weights or, with OPTIMIZER, its optimiser's state."""
        folder = self._all()[-1]
        return {
            name: checkpoint.load(folder / f"{name}{suffix}.safetensors", name + suffix).weights
            for name in self.described
        }

    def clear(self) -> None:
        for folder in self._all():
            remove_whole(folder)
        remove_if_empty(self.folder)

    def _all(self) -> list[Path]:
        saved = self.folder.glob(f"{self.stage}-*")
        steps = {x: x.name.removeprefix(f"{self.stage}-") for x in saved}
        return sorted((x for x in steps if steps[x].isdecimal()), key=lambda x: int(steps[x]))
