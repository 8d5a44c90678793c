"""Initial weights, drawn in NumPy so that a seed means the same run in both frameworks."""

import zlib

import numpy as np

from ugpl.backend import Shapes, Weights, is_refiner

# Where each network keeps the ResNets that ImageNet weights fill.
RESNETS = {
    "pretrain": ("trunk.resnet.",),
    "labeler": ("encoder.trunk.resnet.", "resnet."),
    "saliency": ("rgb.trunk.resnet.", "flow.trunk.resnet."),
    "discriminator": (),
}
# What pre-training hands on: (its own prefix, the prefix in the later network).
PRETRAINED = {
    "labeler": [("trunk.", "encoder.trunk."), ("trunk.resnet.", "resnet.")],
    "saliency": [("", "rgb.")],
}


def initial_weights(
    network: str, shapes: Shapes, seed: int, imagenet: Weights | None, pretrained: Weights | None
) -> Weights:
    """Random weights, under ImageNet's, under pre-training's."""
    given: Weights = {}
    for prefix in RESNETS[network]:
        given |= moved(imagenet or {}, "", prefix)
    for source, target in PRETRAINED.get(network, ()):
        given |= moved(pretrained or {}, source, target)
    draw = _draw_for_refiner if is_refiner(shapes) else _draw
    return {x: given[x] if x in given else draw(network, x, shapes[x], seed) for x in shapes}


def moved(tensors: dict, source: str, target: str) -> dict:
    """The entries under one prefix, put under another."""
    return {
        target + name[len(source) :]: x for name, x in tensors.items() if name.startswith(source)
    }


def _draw_for_refiner(network: str, name: str, shape: tuple[int, ...], seed: int) -> np.ndarray:
    """It starts by giving its prior back. Other convolutions have PyTorch's usual spread."""
    if name in ("resnet.prior.weight", "logit.weight"):
        return np.zeros(shape, np.float32)
    drawn = _draw("refiner", name, shape, seed)
    return drawn / np.float32(np.sqrt(6)) if len(shape) > 1 else drawn


def _draw(network: str, name: str, shape: tuple[int, ...], seed: int) -> np.ndarray:
    if len(shape) == 1:  # BatchNorm starts as the identity, and biases at zero
        return np.full(shape, name.endswith(("weight", "running_var")), np.float32)
    random = np.random.default_rng([seed, zlib.crc32(f"{network} {name}".encode())])
    fan_in = int(np.prod(shape[1:]))
    if len(shape) == 2:  # Eq. 1's W, as PyTorch starts a linear layer
        return (random.uniform(-1, 1, shape) / np.sqrt(fan_in)).astype(np.float32)
    # Under BatchNorm small weights learn faster, which matters in a short pre-training.
    starts_small = network in ("pretrain", "labeler") and ".resnet." not in name
    deviation = 0.01 if starts_small else np.sqrt(2 / fan_in)
    return random.normal(0, deviation, shape).astype(np.float32)
