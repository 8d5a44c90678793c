"""A track takes one object from a frame to the next.

The label before, as flow carries it, is the prior and aims the view. Where that has lost the
object, the whole frame is searched.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ugpl.data import flow
from ugpl.data.images import Box, Size, network_input, resize, size_of
from ugpl.models.dino import motion
from ugpl.models.dino.augmenting import coverage
from ugpl.models.dino.looking import WHOLE, grey_of
from ugpl.models.guided import focus, warping
from ugpl.models.task import Arrays, Predictor, Predictors, on_one

REFERENCES = ("before", "after", "recent")
FLOW_SIDE = 512
SOFTNESS = 0.75  # on the logit, since the head is surer of an edge than it is right
FAINTEST = 16  # grey levels this near to black or white become that
EDGE = 1 / 200  # of the frame's longer side, on each side of the outline
SUREST = 6.0  # logits are clipped to this, so that enlarging them keeps a soft edge


class Shot(NamedTuple):
    """A shot is a frame as the tracker reads it."""

    frame: np.ndarray
    grey: np.ndarray  # for flow
    size: Size  # of the frame as it came

    @staticmethod
    def of(frame: np.ndarray, side: int) -> "Shot":
        small, size = motion.within(frame, motion.SHARPEST * side), size_of(frame)
        return Shot(small, flow.grey_of(small, flow.scaled_to(size, FLOW_SIDE)), size)


class Reference(NamedTuple):
    tokens: np.ndarray  # of a view
    mask: np.ndarray  # [1, side, side]


def reference_of(encode: Predictor, side: int, frame: np.ndarray, mask: np.ndarray) -> Reference:
    """Encode a view around the mask. A look-alike outside of it would never count as background.

    So the whole frame's tokens that are most like the object replace half of the view's background.
    """
    box = focus.box_around(mask, size_of(frame))
    tokens, whole = (on_one(encode, frame=network_input(frame, side, x)) for x in (box, WHOLE))
    view, grid = network_input(mask, side, box), math.isqrt(len(tokens))
    shares = coverage(view[0], grid), coverage(mask, grid)
    free, elsewhere = (np.flatnonzero(cv2.dilate(x, np.ones((3, 3))) == 0) for x in shares)
    likeness = (whole[elsewhere] @ tokens[shares[0].ravel() >= shares[0].max() / 2].T).max(1)
    free = free[::2][: len(elsewhere)]
    tokens[free] = whole[elsewhere[np.argsort(-likeness)[: len(free)]]]
    return Reference(tokens, view)


def carried(label: np.ndarray, link: motion.Link, size: Size) -> np.ndarray:
    scale = np.divide(size, size_of(link.vectors)).astype(np.float32)
    return warping.sample(resize(label, size), cv2.resize(link.vectors * scale, size))


def solid(label: np.ndarray) -> np.ndarray:
    """Keep greys to the edge: the inside is opaque, and what is faint and far is background."""
    inside, side = (label > 127).view(np.uint8), 2 * round(EDGE * max(label.shape)) + 3
    square = np.ones((side, side), np.uint8)
    return np.maximum(label * cv2.dilate(inside, square), 255 * cv2.erode(inside, square))


@dataclass
class Track:
    predictors: Predictors
    side: int
    masked: list[Reference]  # without any, the object is away
    recent: Reference | None  # the last frame that showed it
    label: np.ndarray | None  # of the frame before

    def next(self, frame: np.ndarray, link: motion.Link | None) -> np.ndarray:
        """Return the frame's label. There is no link across a cut."""
        size = size_of(frame)
        blank = np.zeros(size[::-1], np.uint8)
        prior = carried(self.label, link, size) if link and self.label is not None else blank
        if self.masked and prior.max() < 128:
            prior, _ = self._look(frame, blank, WHOLE)
        if not self.masked or prior.max() < 128:
            return blank
        label, seen = self._look(frame, prior, focus.box_around(prior, size))
        if label.max() < 128:
            return blank
        self.recent = seen
        return label

    def _look(self, frame: np.ndarray, prior: np.ndarray, box: Box) -> tuple[np.ndarray, Reference]:
        view, own = (network_input(x, self.side, box) for x in (frame, prior))
        tokens = on_one(self.predictors("encode"), frame=view)
        inputs: Arrays = {"tokens": tokens, "frame": view, "prior": own}
        references = self.masked[0], self.masked[-1], self.recent or self.masked[0]
        for name, reference in zip(REFERENCES, references, strict=True):
            inputs |= {name: reference.tokens, f"{name}_mask": reference.mask}
        logits = on_one(self.predictors("label"), **inputs).clip(-SUREST, SUREST)
        left, top, right, bottom = np.rint(np.multiply(box, size_of(frame) * 2)).astype(int)
        label, inside = np.zeros_like(prior), resize(logits[0], (right - left, bottom - top))
        label[top:bottom, left:right] = grey_of(SOFTNESS * inside, FAINTEST)
        return label, Reference(tokens, grey_of(logits, FAINTEST))
