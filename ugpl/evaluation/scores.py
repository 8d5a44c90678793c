"""Measures are averaged as the DAVSOD benchmark does: within a sequence, then over sequences."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

MEASURES = {
    "s": "S",
    "max_f": "max F",
    "mae": "MAE",
    "max_e": "max E",
    "weighted_f": "weighted F",
    "mean_f": "mean F",
}


class FrameScore(NamedTuple):
    s: float
    mae: float
    weighted_f: float
    # Curves over 256 thresholds, from the highest down.
    precision: np.ndarray
    recall: np.ndarray
    f: np.ndarray
    e: np.ndarray


@dataclass(frozen=True)
class Score:
    mean: FrameScore = field(repr=False)
    frames: int
    worst: int | None = None  # of one sequence: the position of its frame with the lowest S
    trained_on: int = 0  # how many of its sequences the network had learnt from

    @staticmethod
    def of_frames(frames: Iterable[tuple[int, FrameScore]]) -> "Score":
        """Only the sums are kept, so that memory does not grow with the frames."""
        sums, count, worst = [0.0] * len(FrameScore._fields), 0, (np.inf, 0)
        for index, frame in frames:
            sums = [total + x for total, x in zip(sums, frame, strict=True)]  # type: ignore[operator]
            count, worst = count + 1, min(worst, (frame.s, index))
        return Score(FrameScore._make(total / count for total in sums), count, worst[1])

    @staticmethod
    def of_sequences(sequences: Iterable["Score"]) -> "Score":
        listed = list(sequences)
        mean = Score.of_frames((0, sequence.mean) for sequence in listed).mean
        trained_on = sum(sequence.trained_on for sequence in listed)
        return Score(mean, sum(sequence.frames for sequence in listed), trained_on=trained_on)

    @property
    def s(self) -> float:
        return self.mean.s

    @property
    def max_f(self) -> float:
        return float(self.mean.f.max())

    @property
    def mean_f(self) -> float:
        return float(self.mean.f.mean())

    @property
    def mae(self) -> float:
        return self.mean.mae

    @property
    def max_e(self) -> float:
        return float(self.mean.e.max())

    @property
    def weighted_f(self) -> float:
        return self.mean.weighted_f

    def as_json(self) -> dict:
        return {name: getattr(self, name) for name in (*MEASURES, "frames", "trained_on")}

    def __str__(self) -> str:
        mark = f"  [{self.trained_on} trained on]" * bool(self.trained_on)
        return f"S {self.s:.3f}  max F {self.max_f:.3f}  MAE {self.mae:.3f}{mark}"


@dataclass(frozen=True, kw_only=True)
class Scores(Score):
    """This is the score over all sequences, with each dataset's and each sequence's own."""

    sequences: dict[str, Score]
    datasets: dict[str, Score]
    dataset_of: Mapping[str, str]

    @staticmethod
    def of(sequences: dict[str, Score], dataset_of: Mapping[str, str]) -> "Scores":
        total = Score.of_sequences(sequences.values())
        datasets = {
            dataset: Score.of_sequences(
                x for name, x in sequences.items() if dataset_of[name] == dataset
            )
            for dataset in dict.fromkeys(dataset_of.values())
        }
        return Scores(
            total.mean,
            total.frames,
            trained_on=total.trained_on,
            sequences=sequences,
            datasets=datasets,
            dataset_of=dataset_of,
        )

    def worst_first(self) -> list[str]:
        return sorted(self.sequences, key=lambda name: self.sequences[name].s)

    def as_json(self) -> dict:
        parts = {"sequences": self.sequences, "datasets": self.datasets}
        nested = {
            key: {name: x.as_json() for name, x in part.items()} for key, part in parts.items()
        }
        return super().as_json() | nested

    def __str__(self) -> str:
        return f"{super().__str__()}  ({self.frames} frames of {len(self.sequences)} sequences)"
