"""A frame's map comes from two looks: a glance at all of it, and a close look at the object."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ugpl.data.images import Box, network_input, size_of
from ugpl.models.dino import motion
from ugpl.models.dino.motion import Moment
from ugpl.models.dino.steadying import Mapped, steadied
from ugpl.models.guided import focus
from ugpl.models.task import BATCH, Arrays, Maps, Predictor, in_batches
from ugpl.system.threads import prefetch

WHOLE: Box = (0, 0, 1, 1)
SUREST = 8.0  # logits are clipped to this, so that one sure look cannot overrule all others
DECAY, REACH = 0.9, 8  # of the glances' average over time
CLOSE_SHARE = 0.7  # of the close look in the logit
FAINTEST = 8  # grey levels this near to black or white become that, so that there is no haze


class Rough(NamedTuple):
    moment: Moment
    logits: np.ndarray  # of the whole frame, at any size
    box: Box


def looked_at(
    predict: Predictor, moments: Iterable[Moment], side: int, every: int, batch: int = BATCH
) -> Maps:
    """Yield the frames' maps. Only each `every`th frame gets a glance, and flow fills the rest."""

    def aimed(item: tuple[Moment, np.ndarray]) -> tuple[Rough, Arrays]:
        moment, logits = item
        box = focus.box_around(grey_of(logits), size_of(moment.frame))
        return Rough(moment, logits, box), inputs_of(moment, side, box)

    rough = steadied(_glances(predict, moments, side, every, batch), DECAY, max(REACH, every))
    return prefetch(_finished, in_batches(predict, prefetch(aimed, rough), batch), held=BATCH)


def inputs_of(moment: Moment, side: int, box: Box = WHOLE) -> Arrays:
    moving = motion.encoded(motion.cropped(moment.residual, motion.side_for(side), box))
    return {"frame": network_input(moment.frame, side, box), "motion": moving}


def _glances(
    predict: Predictor, moments: Iterable[Moment], side: int, every: int, batch: int
) -> Iterator[Mapped]:
    passed: deque[Moment] = deque()  # itertools.tee would hold dozens of frames for longer

    def to_be_seen() -> Iterator[Moment]:
        for moment in moments:
            passed.append(moment)
            if not (moment.position % every and moment.before and moment.after):
                yield moment

    inputs = prefetch(lambda x: (x.position, inputs_of(x, side)), to_be_seen())
    for position, probability in in_batches(predict, inputs, batch):
        while (moment := passed.popleft()).position != position:
            yield moment, None
        yield moment, _logits(probability)


def _finished(item: tuple[Rough, np.ndarray]) -> tuple[int, np.ndarray]:
    (moment, rough, box), close = item
    size = size_of(moment.frame)
    logits = cv2.resize(rough, size)
    left, top, right, bottom = np.rint(np.multiply(box, size * 2)).astype(int)
    inside: np.ndarray = logits[top:bottom, left:right]
    inside += CLOSE_SHARE * (cv2.resize(_logits(close), size_of(inside)) - inside)
    grey = grey_of(logits, FAINTEST)
    return moment.position, grey if size == moment.size else cv2.resize(grey, moment.size)


def _logits(probability: np.ndarray) -> np.ndarray:
    least = 1 / (1 + np.exp(SUREST))
    clipped = probability[0].clip(least, 1 - least).astype(np.float32)
    return np.log(clipped / (1 - clipped))


def grey_of(logits: np.ndarray, faintest: int = 0) -> np.ndarray:
    stretched = (255 + 2 * faintest) / (1 + np.exp(-logits)) - faintest
    return np.rint(stretched.clip(0, 255)).astype(np.uint8)
