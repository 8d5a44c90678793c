"""This is the spec of the `dino` saliency network."""

from dataclasses import replace

import numpy as np

from ugpl.config.schema import PATCH, Stage
from ugpl.formats.checkpoint import Checkpoint
from ugpl.models.dino.task import DinoTask
from ugpl.models.discriminator.spec import SPEC as DISCRIMINATOR
from ugpl.models.initial import drawn
from ugpl.models.spec import MASK, MOTION, PICTURE, TOKENS, Spec, Start, Step

VIEW = {"tokens": TOKENS, "frame": PICTURE, "motion": MOTION, "mask": MASK}
GROUPS = ("still", "labelled", "unlabelled")
SCHEDULE = Stage(8, 2e-3, cosine=True, warmup=50, optimizer="adam", weight_decay=0.05)


def draw(name: str, shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Convolutions have PyTorch's usual spread, which learns faster under BatchNorm."""
    return drawn("dino", name, shape, seed) / np.float32(np.sqrt(6) if shape[2:] else 1)


def _faster(checkpoint: Checkpoint) -> Checkpoint:
    """Four sevenths of the side make a third of the tokens."""
    side = PATCH * max(round(4 / 7 * checkpoint.architecture.grid), 1)
    return replace(
        checkpoint,
        architecture=replace(checkpoint.architecture, trunk_size=side),
        method=replace(checkpoint.method, glance_every=6),
    )


SPEC = Spec(
    kind="dino",
    role="saliency",
    network="networks.dino.DinoHead",
    whole="networks.dino.DinoSaliency",
    settings=(
        *("prediction_target", "discriminator_weight", "adversarial_weight", "noise_suppression"),
        *("label_weight", "glance_every"),
    ),
    task=DinoTask,
    entries={"predict": {"frame": PICTURE, "motion": MOTION}},
    steps={
        "video": Step(
            "objectives.dino.video_loss",
            {f"{group}_{name}": kind for group in GROUPS for name, kind in VIEW.items()},
            losses=("loss", "labelled", "adversarial", "unlabelled"),
            adversary_loss="objectives.two_stream.adversary_loss",
        )
    },
    schedules={"dino": replace(SCHEDULE, batch=3, rate=1.5e-3, steps=7000, full_at=900)},
    adversary=DISCRIMINATOR,
    starts=(Start("dino_stills", "", ""),),
    draw=draw,
    stays_float="/head/|/patch/",
    faster=_faster,
)
