"""This is the spec of the guided labeler."""

from dataclasses import replace

import numpy as np

from ugpl.config.schema import Stage
from ugpl.models.guided.task import GuidedTask
from ugpl.models.initial import drawn
from ugpl.models.spec import MASK, PICTURE, Spec, Start, Step

INPUTS = {"frame": PICTURE, "prior": MASK}
SCHEDULE = Stage(8, 3e-4, cosine=True, warmup=30, full_at=200, optimizer="adam", weight_decay=0.0)


def _draw(name: str, shape: tuple[int, ...], seed: int) -> np.ndarray:
    """It starts by giving its prior back. Other convolutions have PyTorch's usual spread."""
    if name in ("resnet.prior.weight", "logit.weight"):
        return np.zeros(shape, np.float32)
    return drawn("refiner", name, shape, seed) / np.float32(np.sqrt(6) if shape[1:] else 1)


SPEC = Spec(
    kind="guided",
    role="labeler",
    network="networks.guided.Refiner",
    settings=("weighted_bce",),
    task=GuidedTask,
    entries={"predict": INPUTS},
    steps={"crop": Step("objectives.guided.crop_loss", INPUTS | {"mask": MASK})},
    schedules={
        model: replace(SCHEDULE, steps=steps)
        for model, steps in {"full": 8000, "small": 4000, "tiny": 600, "dino": 1200}.items()
    },
    starts=(
        Start("resnet", "", "resnet.", new=("resnet.prior.weight",)),
        Start("stream", "trunk.resnet.", "resnet.", new=("resnet.prior.weight",)),
    ),
    draw=_draw,
)
