"""This is the spec of the `tracker` labeler."""

from dataclasses import replace

import numpy as np

from ugpl.config.schema import PATCH, Stage
from ugpl.formats.checkpoint import Checkpoint
from ugpl.formats.shipped import SHIPPED_LABELER
from ugpl.models.dino import spec as dino
from ugpl.models.spec import MASK, PICTURE, TOKENS, Spec, Start, Step
from ugpl.models.tracker.task import TrackerTask
from ugpl.models.tracker.tracks import REFERENCES

INPUTS = {"tokens": TOKENS, "frame": PICTURE, "prior": MASK} | {
    name + suffix: kind for name in REFERENCES for suffix, kind in (("", TOKENS), ("_mask", MASK))
}
# No steps, since it comes trained. `--tune` gives it some.
SCHEDULE = Stage(8, 2e-4, steps=0, cosine=True, warmup=10, optimizer="adam", weight_decay=0.05)


def _draw(name: str, shape: tuple[int, ...], seed: int) -> np.ndarray:
    """The last stage starts by changing nothing."""
    return np.zeros(shape, np.float32) if name == "logit.weight" else dino.draw(name, shape, seed)


def _faster(checkpoint: Checkpoint) -> Checkpoint:
    """Four fifths of the side take three fifths of the time."""
    side = PATCH * round(0.8 * checkpoint.architecture.grid)
    return replace(checkpoint, architecture=replace(checkpoint.architecture, trunk_size=side))


SPEC = Spec(
    kind="tracker",
    role="labeler",
    network="networks.tracker.TrackerHead",
    whole="networks.tracker.Tracker",
    task=TrackerTask,
    entries={
        "predict": {"frame": PICTURE, "prior": MASK, "reference": PICTURE, "reference_mask": MASK},
        "encode": {"frame": PICTURE},
        "label": INPUTS,
    },
    steps={"crop": Step("objectives.tracker.crop_loss", {"mask": MASK} | INPUTS)},
    schedules={"dino": SCHEDULE},
    shipped=SHIPPED_LABELER,
    starts=(Start("saliency", "", "coarse."),),
    draw=_draw,
    stays_float=dino.SPEC.stays_float,
    faster=_faster,
)
