"""Tasks draw their samples with these. A sample depends only on (seed, stage, step, position)."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path

import numpy as np

from ugpl.config.schema import Config
from ugpl.data.cache import STILLS, Cache
from ugpl.data.clips import Clip, Frame
from ugpl.data.images import network_input, read_picture, resize
from ugpl.data.stills import Still

Sample = list[np.ndarray]  # a step's inputs in their order, each without the batch's axis

STILLS_PER_CLIP = 256  # so that several ranks can share them
MAX_CROP = 1 / 8  # of each side
HEADROOM = 1.5  # a cached frame is at most this times the network's side, so no crop is enlarged


def seeded(seed: int, name: str, *counters: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), *counters])


@dataclass(frozen=True)
class TrainingSet:
    """This is all that a stage may learn from. It has no withheld mask and no validation clip."""

    config: Config
    clips: list[Clip]
    stills: list[Still]
    cache: Cache
    labels: Path  # the folder of pseudo labels
    trunk: Callable[..., np.ndarray] | None = None  # gives a frozen trunk's tokens for `frame`

    @cached_property
    def labelled(self) -> list[Frame]:
        return [(clip, index) for clip in self.clips for index in clip.masks]

    @cached_property
    def pseudo(self) -> list[Frame]:
        """Return an even share of the frames without a mask, or the masked ones if it is empty."""
        bare = [(x, i) for x in self.clips for i in range(x.length) if i not in x.masks]
        counts = np.ceil(np.round(self.config.pseudo_share * np.arange(len(bare) + 1), 6))
        return list(compress(bare, np.diff(counts))) or self.labelled

    @cached_property
    def still_frames(self) -> list[Frame]:
        """Return the still images as frames of clips, which is how the cache knows them."""
        frames: list[Frame] = []
        for number, first in enumerate(range(0, len(self.stills), STILLS_PER_CLIP)):
            images, masks = zip(*self.stills[first : first + STILLS_PER_CLIP], strict=True)
            clip = Clip(f"{STILLS}{number}", Path(), images, dict(enumerate(masks)), stills=True)
            clip = replace(clip, length=len(images))
            frames += [(clip, index) for index in range(clip.length)]
        return frames

    def frame_and_mask(self, clip: Clip, index: int, frame: np.ndarray) -> list[np.ndarray]:
        """Return what is cached as "frame" and "mask". A pseudo label stands in for a mask."""
        mask = (
            clip.masks[index].read() if index in clip.masks else clip.read_map(self.labels, index)
        )
        longest = round(HEADROOM * self.config.architecture.size)
        return [resize(x, (min(x.shape[1], longest), min(len(x), longest))) for x in (frame, mask)]


class View:
    """A view is one random crop and flip, to apply to a frame and to all that goes with it."""

    def __init__(self, random: np.random.Generator, side: int) -> None:
        self.side = side
        cut = random.uniform(0, MAX_CROP, 2)
        left, top = random.uniform(0, cut)
        self.box = (left, top, 1 - (cut[0] - left), 1 - (cut[1] - top))
        self.flipped = bool(random.integers(2))

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        return network_input(picture, self.side, self.box, self.flipped)


@dataclass(frozen=True)
class Draw:
    """A draw is one place in one batch, with the random numbers that belong to it."""

    config: Config
    stage: str
    step: str  # the name of the spec's step
    turn: int  # how many steps of that name came before
    position: int
    random: np.random.Generator

    def pick(self, name: str, count: int) -> int:
        """Say which of `count` items comes here, when they are shuffled anew for each pass."""
        batch = getattr(self.config, self.stage).batch
        epoch, offset = divmod(self.turn, math.ceil(count / batch))
        order = _order(self.config.seed, f"{self.stage} {name}", epoch, count)
        return int(order[(offset * batch + self.position) % count])

    def view(self) -> View:
        return View(self.random, self.config.architecture.size)

    def still(self, stills: list[Still]) -> Sample:
        """Return a still image and its mask."""
        (image, mask), view = stills[self.pick("stills", len(stills))], self.view()
        return [view(read_picture(image)), view(mask.read())]


@lru_cache(maxsize=16)
def _order(seed: int, name: str, epoch: int, count: int) -> np.ndarray:
    return seeded(seed, name, epoch).permutation(count)
