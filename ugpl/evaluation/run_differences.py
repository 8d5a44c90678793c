"""Two runs are compared by their settings, their data, their losses and their scores.

Two float32 trainings drift apart, so they need only start together and end with the same scores.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ugpl.config.schema import TRAINED_STAGES
from ugpl.errors import UgplError, some
from ugpl.evaluation.scores import MEASURES
from ugpl.formats.log import LOG, curve, read_rows
from ugpl.formats.run_record import RunRecord

PARTED = 0.05  # of the loss
SCORE_GAP = 0.02
SCORED = ("s", "max_f", "mae")
OF_THE_HOST = ("precision", "cache_limit")  # these are listed, but may differ


@dataclass(frozen=True)
class Run:
    record: RunRecord
    log: list[dict]
    scores: dict[str, dict[str, float]]  # of "labels" and "maps"

    @staticmethod
    def read(folder: Path, record: RunRecord) -> "Run":
        path = folder / "scores.json"
        try:
            scores = json.loads(path.read_bytes()) if path.exists() else {}
            return Run(record, read_rows(folder / LOG), scores)
        except ValueError as error:
            raise UgplError(
                f"The log or the scores of {folder} are damaged. Copy it again."
            ) from error

    def losses(self, stage: str) -> dict[int, float]:
        return curve(self.log, stage, "loss")


@dataclass(frozen=True)
class RunDifferences:
    first: Run
    second: Run

    @property
    def stages(self) -> list[str]:
        return [x for x in TRAINED_STAGES if self.first.losses(x) or self.second.losses(x)]

    def settings(self) -> dict[str, tuple[Any, Any]]:
        """Return those that differ. A run of an earlier ugpl lacks the ones that came later."""
        one, other = (x.record.identity for x in (self.first, self.second))
        return {key: (x, other[key]) for key, x in one.items() if other.get(key, x) != x}

    def data(self) -> list[str]:
        one, other = self.first.record, self.second.record
        parts = [x for x in one.parts | other.parts if one.parts.get(x) != other.parts.get(x)]
        return parts or [
            x for x, digest in one.content.items() if other.content.get(x, digest) != digest
        ]

    def parting(self, stage: str) -> int | None:
        """Return the first logged step at which the losses are PARTED."""
        one, other = self.first.losses(stage), self.second.losses(stage)
        shared = ((step, x, other[step]) for step, x in one.items() if step in other)
        return next((step for step, x, y in shared if not abs(x - y) <= PARTED * max(x, y)), None)

    def scores(self) -> dict[str, tuple[float, float]]:
        one, other = self.first.scores, self.second.scores
        return {
            f"{MEASURES[measure]} of the {output}": (one[output][measure], other[output][measure])
            for output in one
            if output in other
            for measure in SCORED
        }

    def summary(self) -> list[str]:
        lines = []
        for stage in self.stages:
            if shared := self.first.losses(stage).keys() & self.second.losses(stage).keys():
                step = self.parting(stage)
                state = f"part at step {step}" if step else f"stay together to step {max(shared)}"
                lines.append(f"The {stage} losses {state} (within {PARTED:.0%} is together).")
        return lines

    @property
    def problems(self) -> list[str]:
        return list(self._problems())

    def _problems(self) -> Iterator[str]:
        runs = self.first, self.second
        if settings := [key for key in self.settings() if key not in OF_THE_HOST]:
            yield f"The settings differ: {some(settings)}."
        if data := self.data():
            yield f"The data differs: {some(data)}."
        if not self.stages:
            yield "Neither run has trained yet."
        for stage in self.stages:
            ends = [max(x.losses(stage), default=0) for x in runs]
            if ends[0] != ends[1]:
                yield f"The {stage} stage is at step {ends[0]} in one, and {ends[1]} in the other."
            elif step := self.parting(stage):
                # A later stage starts from weights and labels that have drifted already.
                if stage == self.stages[0] and step == min(self.first.losses(stage)):
                    yield f"The {stage} losses differ from the start."
                elif not self.scores():
                    yield f"The {stage} losses part, and there are no scores to judge by."
        if lone := self.first.scores.keys() ^ self.second.scores.keys():
            yield f"Only one run has scores of its {' and '.join(sorted(lone))}."
        for name, (one, other) in self.scores().items():
            if not abs(one - other) <= SCORE_GAP:
                yield f"{name} differs by {abs(one - other):.3f}, which is over {SCORE_GAP}."
