"""The core and a mirror describe networks and optimisers to each other with these.

A mirror has `backend`, `runtime`, `devices`, `ranks`, `optimizers`, `scaler`, `step`, `export`, and
the files that the specs name. `parity/test_structure.py` holds both to the same signatures.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ugpl.formats.tensors import Shapes

# Each normalisation layer of a network, with its neighbouring convolutions that it follows.
Norms = dict[str, tuple[str, ...]]

STATISTICS = ("running_mean", "running_var")
# MindSpore has these names for a normalisation layer's tensors.
MINDSPORE_NAMES = {
    "weight": "gamma",
    "bias": "beta",
    "running_mean": "moving_mean",
    "running_var": "moving_variance",
}
# An optimiser's state has `<slot>.<parameter>` for each of its slots. Adam's also has `steps`.
SLOTS = {"sgd": ("momentum",), "adam": ("mean", "square")}


class Outline(NamedTuple):
    """An outline lists a network's tensors, under their checkpoint names, without their values."""

    shapes: Shapes
    trained: tuple[str, ...]  # the parameters that an optimiser moves
    norms: Norms


@dataclass(frozen=True)
class OptimizerSpec:
    kind: str  # "sgd" or "adam"
    weight_decay: float = 0.0  # SGD adds it to the gradient, and Adam decouples it, as AdamW does
    momentum: float = 0.0  # of SGD
    nesterov: bool = False


def mindspore_name(name: str, norms: Norms) -> str:
    layer, dot, leaf = name.rpartition(".")
    return layer + dot + MINDSPORE_NAMES[leaf] if layer in norms else name
