"""A spec holds all that the core knows of one kind of network.

It names the network's tensor code by dotted paths, which are the same in both mirrors.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ugpl.config.schema import Architecture, Stage
from ugpl.formats.checkpoint import Checkpoint
from ugpl.models.task import Task


class Input(Enum):
    """This is the type of an array that a network takes. Each has the batch as its first axis."""

    PICTURE = "uint8 [B, 3, H, W], in RGB"
    FLOW = "uint8 [B, 3, H, W], the colour-wheel picture of the motion"
    MASK = "uint8 [B, 1, H, W], with the object white"
    FEATURES = "float32, as another entry point returned them"
    TOKENS = "float16 [B, grid x grid, 3 x trunk_width], as the frozen trunk gave them"
    MOTION = "uint8 [B, 6, 4 x grid, 4 x grid], against the camera's, with 128 for none"


PICTURE, FLOW, MASK, FEATURES, TOKENS, MOTION = Input
Inputs = Mapping[str, Input]  # in the order that the mirror's function takes them


def shape_of(kind: Input, architecture: Architecture) -> tuple[int, ...]:
    """Return the shape of one sample's TOKENS or MOTION, which follows the trunk's grid."""
    grid = architecture.grid
    return (grid**2, 3 * architecture.trunk_width) if kind is TOKENS else (6, 4 * grid, 4 * grid)


class Step(NamedTuple):
    """A step is one kind of training batch, with the function that gives its losses.

    That function takes the stage's networks, the method and the inputs. It returns the `losses`,
    of which the first is minimised. Anything after them goes to `adversary_loss` as its inputs.
    """

    loss: str
    inputs: Inputs
    losses: tuple[str, ...] = ("loss",)
    adversary_loss: str | None = None


class Start(NamedTuple):
    """Every tensor under `prefix` comes from the `source` network, except those that are `new`."""

    source: str  # "resnet" for ImageNet's weights, a kind of pre-training network, or a role
    source_prefix: str
    prefix: str
    new: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Spec:
    kind: str  # the name of its folder, which its checkpoints carry
    role: str  # "pretrain", "labeler", "saliency", "discriminator" or "resnet"
    network: str  # its class in each mirror
    # A head on a frozen trunk is trained and stored alone. This class predicts with both.
    whole: str | None = None
    built_from: tuple[str, ...] = ("architecture",)  # the arguments of that class
    settings: tuple[str, ...] = ()  # the fields of `Method` that it reads
    task: type[Task] = Task
    # Each entry point is a method of the network. `predict` returns probabilities, [B, 1, H, W].
    entries: Mapping[str, Inputs] = field(default_factory=dict)
    # Its usual step comes first. With `method.still_steps`, a later "still" step takes turns too.
    steps: Mapping[str, Step] = field(default_factory=dict)
    schedules: Mapping[str, Stage] = field(default_factory=dict)  # by "model" or "model/recipe"
    adversary: "Spec | None" = None  # a second network, which trains against this one
    starts: tuple[Start, ...] = ()  # a later one wins where both give a tensor
    draw: Callable[[str, tuple[int, ...], int], np.ndarray] | None = None  # replaces `drawn`
    stays_float: str = "/logit/"  # int8 leaves the ONNX nodes alone whose names match this
    faster: Callable[[Checkpoint], Checkpoint] | None = None  # the settings of `--fast`
    shipped: Path | None = None  # a labeler that comes trained starts from this file

    @property
    def reads_flow(self) -> bool:
        return FLOW in self.entries.get("predict", {}).values()

    def fits(self, architecture: Architecture) -> bool:
        return not self.whole or bool(architecture.trunk_size)

    @property
    def losses(self) -> list[str]:
        """Return the names of all the losses that its stage logs."""
        own = dict.fromkeys(name for step in self.steps.values() for name in step.losses)
        return [*own, *list(self.with_adversary)[1:]]

    @property
    def with_adversary(self) -> dict[str, "Spec"]:
        """Return the specs of the networks that its stage trains, by their roles."""
        return {spec.role: spec for spec in (self, self.adversary) if spec}
