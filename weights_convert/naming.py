"""A tensor has another key in each kind of file. Its native name is the PyTorch mirror's."""

from itertools import product

import numpy as np

from ugpl.backends.protocol import SLOTS, Outline, mindspore_name
from ugpl.formats.tensors import Weights
from weights_convert.authors import PREFIXES, authors_name

KeyTable = dict[str, tuple[str, tuple[int, ...]]]  # for each key, the native name and the shape

UNUSED_FC = ("two_stream", "resnet")  # other people's files of these kinds have a classifier


def namings_of(kind: str) -> tuple[str, ...]:
    return ("native", "mindspore", "authors") if kind in PREFIXES else ("native", "mindspore")


def key_table(kind: str, outline: Outline, naming: str, optimizer: str | None = None) -> KeyTable:
    """Return the keys of a network's file, or of its optimiser's."""

    def key(name: str) -> str:
        if naming == "authors":
            return authors_name(kind, name)
        return mindspore_name(name, outline.norms) if naming == "mindspore" else name

    if not optimizer:
        return {key(name): (name, shape) for name, shape in outline.shapes.items()}
    table = {
        f"{slot}.{key(name)}": (f"{slot}.{name}", outline.shapes[name])
        for slot, name in product(SLOTS[optimizer], outline.trained)
    }
    return table | {"steps": ("steps", ())} if optimizer == "adam" else table


def bare(key: str) -> str:
    """Return a key without the prefixes that DataParallel and torch.compile add."""
    return ".".join(part for part in key.split(".") if part not in ("module", "_orig_mod"))


def is_spare(key: str, kind: str) -> bool:
    """A conversion drops only batch counters, and an `fc` that nothing uses."""
    unused_fc = kind in UNUSED_FC and key in ("fc.weight", "fc.bias")
    return unused_fc or key.endswith(".num_batches_tracked")


def spares(tensors: Weights) -> Weights:
    """Return what a strict load in PyTorch wants beyond the real tensors."""
    made: Weights = {
        key.replace("running_mean", "num_batches_tracked"): np.zeros((), np.int64)
        for key in tensors
        if key.endswith(".running_mean")
    }
    if (logit := tensors.get(authors_name("two_stream", "head.logit.weight"))) is not None:
        made["module.fc.weight"] = np.zeros((1, logit.shape[1]), np.float32)
        made["module.fc.bias"] = np.zeros(1, np.float32)
    return made
