"""A process group is the processes that a launcher started for one job, each with
its own device.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

LAUNCHERS = {"torch": "torchrun", "mindspore": "msrun"}
MIN_SHARE = 2  # images: ASPP's pooled BatchNorm cannot train on one
# How long a rank waits for one that is still labelling or scoring. HCCL allows 17,340 at most.
PATIENCE_SECONDS = 4 * 3600


class Footage(Protocol):
    @property
    def length(self) -> int: ...


Item = TypeVar("Item", bound=Footage)


@dataclass(frozen=True)
class ProcessGroup:
    """Every rank must call `mean`, `any` and `wait` at the same points."""

    rank: int = 0
    size: int = 1
    add_up: Callable[[np.ndarray], np.ndarray] = np.asarray  # a float32 vector, over all ranks

    @property
    def is_main(self) -> bool:
        """Say whether this rank writes the files that a run has only one of."""
        return self.rank == 0

    def mean(self, values: Sequence[float]) -> list[float]:
        return (self.add_up(np.array(values, np.float32)) / self.size).tolist()

    def any(self, *flags: bool) -> list[bool]:
        return [share > 0 for share in self.mean(flags)]

    def wait(self) -> None:
        self.any(False)

    def share(self, clips: Sequence[Item]) -> list[Item]:
        """Return this rank's clips, in order.

        The longest goes first, to the rank that has least.
        """
        loads, owners = [0] * self.size, {}
        for index in sorted(range(len(clips)), key=lambda index: -clips[index].length):
            owners[index] = loads.index(min(loads))
            loads[owners[index]] += clips[index].length
        return [clip for index, clip in enumerate(clips) if owners[index] == self.rank]

    def whole_batch(self, batch: int) -> int:
        """Return the least batch, from this one up, that gives each rank an equal share to train
        on.
        """
        return self.size * max(-(-batch // self.size), MIN_SHARE)

    def positions(self, batch: int) -> range:
        """Return this rank's part of a whole batch."""
        share = batch // self.size
        return range(self.rank * share, (self.rank + 1) * share)


ALONE = ProcessGroup()


def launched_for() -> str | None:
    """Return the framework whose launcher started this process."""
    if os.environ.get("MS_ROLE") in ("MS_WORKER", "MS_SCHED"):
        return "mindspore"
    return "torch" if {"LOCAL_RANK", "WORLD_SIZE"} <= os.environ.keys() else None
