"""Each tensor's key in each kind of file. Native names are the PyTorch mirror's."""

from collections.abc import Callable

import numpy as np

from ugpl.backend import MINDSPORE_BATCH_NORM, OPTIMIZER, Shapes, Weights, optimizer_shapes
from ugpl.config import Architecture, Method
from ugpl.training.initial import moved
from weights_convert.authors import authors_name

ShapesOf = Callable[[str, Architecture, Method], Shapes]

NAMINGS = ("native", "mindspore", "authors")


def network_shapes(
    shapes_of: ShapesOf, content: str, architecture: Architecture, method: Method
) -> Shapes:
    """The tensors of the network that a file is about. "resnet" is an ImageNet backbone."""
    network = content.removesuffix(OPTIMIZER)
    if network == "resnet":
        return moved(shapes_of("pretrain", architecture, method), "trunk.resnet.", "")
    return shapes_of(network, architecture, method)


def key_table(content: str, shapes: Shapes, naming: str) -> dict[str, tuple[str, tuple[int, ...]]]:
    """For each key of a file: the native name, and the shape. `shapes` are the network's."""
    network = content.removesuffix(OPTIMIZER)

    def key(name: str) -> str:
        owner, _, leaf = name.rpartition(".")
        if naming == "authors":
            return authors_name(network, name)
        if naming == "mindspore" and f"{owner}.running_mean" in shapes:
            return f"{owner}.{MINDSPORE_BATCH_NORM[leaf]}"
        return name

    if content == network:
        return {key(name): (name, shape) for name, shape in shapes.items()}
    table = {}
    for name, shape in optimizer_shapes(network, shapes).items():
        slot, _, parameter = name.partition(".")
        table[f"{slot}.{key(parameter)}" if parameter else name] = (name, shape)
    return table


def bare(key: str) -> str:
    """A key without the prefixes that DataParallel and torch.compile add."""
    return ".".join(part for part in key.split(".") if part not in ("module", "_orig_mod"))


def is_spare(key: str, content: str) -> bool:
    """The only tensors that a conversion drops: batch counters, and an `fc` that nothing uses."""
    unused_fc = content in ("saliency", "resnet") and key in ("fc.weight", "fc.bias")
    return unused_fc or key.endswith(".num_batches_tracked")


def spares(tensors: Weights, content: str, naming: str) -> Weights:
    """What a strict load in PyTorch wants beyond the real tensors."""
    made: Weights = {
        key.replace("running_mean", "num_batches_tracked"): np.zeros((), np.int64)
        for key in tensors
        if key.endswith(".running_mean")
    }
    if naming == "authors" and content == "saliency":
        width = tensors["module.fusion.last_conv.9.weight"].shape[1]
        made["module.fc.weight"] = np.zeros((1, width), np.float32)
        made["module.fc.bias"] = np.zeros(1, np.float32)
    return made
