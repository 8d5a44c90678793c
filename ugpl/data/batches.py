"""Each stage's batches. A sample depends only on (seed, stage, step, position)."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from ugpl.backend import INPUTS, Batch
from ugpl.config import Config
from ugpl.data import flow, focus
from ugpl.data.cache import GUIDED, Cache
from ugpl.data.clips import Clip
from ugpl.data.images import network_input, read_picture
from ugpl.data.stills import Still
from ugpl.team import ALONE, Team
from ugpl.threads import prefetch

Frame = tuple[Clip, int]
Sample = list[np.ndarray]

MAX_CROP = 1 / 8  # of each side
MAX_REFERENCE_GAP = 2  # labelled frames


def labelled_frames(clips: Sequence[Clip]) -> list[Frame]:
    return [(clip, index) for clip in clips for index in clip.masks]


def pseudo_labelled_frames(clips: Sequence[Clip], share: float) -> list[Frame]:
    """This share of the frames without a mask, evenly spread. Failing any, masks stand in."""
    unlabelled = [(clip, i) for clip in clips for i in range(clip.length) if i not in clip.masks]
    counts = np.ceil(np.round(share * np.arange(len(unlabelled) + 1), 6))
    return list(compress(unlabelled, np.diff(counts))) or labelled_frames(clips)


def _random(seed: int, name: str, *counters: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), *counters])


@lru_cache(maxsize=16)
def _order(seed: int, name: str, epoch: int, count: int) -> np.ndarray:
    return _random(seed, name, epoch).permutation(count)


class View:
    """One random crop and flip, to apply to a frame and to all that goes with it."""

    def __init__(self, random: np.random.Generator, side: int) -> None:
        self.side = side
        cut = random.uniform(0, MAX_CROP, 2)
        left, top = random.uniform(0, cut)
        self.box = (left, top, 1 - (cut[0] - left), 1 - (cut[1] - top))
        self.flipped = bool(random.integers(2))

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        return network_input(picture, self.side, self.box, self.flipped)


class Batches:
    """An epoch is one pass over the stage's frames, its last batch filled up from its first."""

    def __init__(
        self,
        stage: str,
        config: Config,
        clips: list[Clip],
        stills: list[Still],
        cache: Cache,
        team: Team = ALONE,
    ) -> None:
        self.stage, self.config, self.stills, self.cache = stage, config, stills, cache
        self.size: int = getattr(config, stage).batch
        self.positions = team.positions(self.size)
        self.labelled = labelled_frames(clips)
        self.pseudo = (
            pseudo_labelled_frames(clips, config.pseudo_share) if stage == "saliency" else []
        )
        passed = {"pretrain": stills, "labeler": self.labelled, "saliency": self.pseudo}[stage]
        self.passing_steps = math.ceil(len(passed) / self.size)  # type: ignore[arg-type]
        self.mixed = stage != "pretrain" and config.method.still_steps and bool(stills)
        self.epoch_steps = self.passing_steps + self.mixed * math.ceil(self.passing_steps / 2)

    def __call__(self, step: int) -> tuple[str, Batch]:
        """The step's kind, and this rank's part of its batch."""
        epoch, offset = divmod(step, self.epoch_steps)
        make: Callable[[np.random.Generator, int, int], Sample]
        if self.stage == "pretrain":
            kind, make, turn = "still", self._still, epoch * self.passing_steps + offset
        elif self.stage == "labeler" and self.config.method.guided:
            kind, make, turn = "guided", self._crop, step
        elif self.mixed and offset % 3 == 0:
            turn = epoch * (self.epoch_steps - self.passing_steps) + offset // 3
            kind, make = "still", self._two_stills if self.stage == "saliency" else self._still
        else:
            turn = epoch * self.passing_steps + offset - self.mixed * (offset // 3 + 1)
            kind, make = "video", self._pair if self.stage == "labeler" else self._both_kinds
        samples = [
            make(_random(self.config.seed, self.stage, step, position), turn, position)
            for position in self.positions
        ]
        arrays = (np.ascontiguousarray(np.stack(column)) for column in zip(*samples, strict=True))
        return kind, dict(zip(INPUTS[self.stage, kind], arrays, strict=True))

    def stream(self, steps: Iterable[int]) -> Iterator[tuple[str, Batch]]:
        return prefetch(self, steps)

    def _pick(self, name: str, count: int, turn: int, position: int) -> int:
        """Which of `count` items comes at this place, when they are shuffled anew for each pass."""
        epoch, offset = divmod(turn, math.ceil(count / self.size))
        order = _order(self.config.seed, f"{self.stage} {name}", epoch, count)
        return int(order[(offset * self.size + position) % count])

    def _view(self, random: np.random.Generator) -> View:
        return View(random, self.config.architecture.size)

    def _still(self, random: np.random.Generator, turn: int, position: int) -> Sample:
        image, mask = self.stills[self._pick("stills", len(self.stills), turn, position)]
        view = self._view(random)
        return [view(read_picture(image)), view(mask.read())]

    def _two_stills(self, random: np.random.Generator, turn: int, position: int) -> Sample:
        return self._still(random, 2 * turn, position) + self._still(random, 2 * turn + 1, position)

    def _pair(self, random: np.random.Generator, turn: int, position: int) -> Sample:
        """A reference and the frame to label. A clip's only mask is its own reference."""
        target = self._pick("labelled", len(self.labelled), turn, position)
        clip, index = self.labelled[target]
        around = self.labelled[max(target - MAX_REFERENCE_GAP, 0) : target + MAX_REFERENCE_GAP + 1]
        others = [other for owner, other in around if owner is clip and other != index]
        sample = []
        for chosen in (int(random.choice(others or [index])), index):
            view = self._view(random)
            sample += [view(self.cache.get(kind, clip, chosen)) for kind in ("frame", "mask")]
        return sample

    def _crop(self, random: np.random.Generator, turn: int, position: int) -> Sample:
        clip, index = self.labelled[self._pick("labelled", len(self.labelled), turn, position)]
        frame, prior, mask = (self.cache.get(kind, clip, index) for kind in GUIDED)
        return focus.training_crop(random, frame, prior, mask, self.config.architecture.size)

    def _both_kinds(self, random: np.random.Generator, turn: int, position: int) -> Sample:
        """A labelled frame and a pseudo-labelled one."""
        sample = []
        for name, frames in (("labelled", self.labelled), ("pseudo", self.pseudo)):
            clip, index = frames[self._pick(name, len(frames), turn, position)]
            view = self._view(random)
            frame, motion, mask = (
                self.cache.get(x, clip, index) for x in ("frame", "flow", "mask")
            )
            picture = flow.picture(
                motion, reverse_x=view.flipped and self.config.method.flip_motion
            )
            sample += [view(frame), view(picture), view(mask)]
        return sample
