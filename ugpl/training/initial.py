"""Initial weights, drawn in NumPy so that a seed means the same run in both frameworks."""

import zlib

import numpy as np

from ugpl.backend import Shapes, Weights

# Where each network keeps the ResNets that ImageNet weights fill.
RESNETS = {
    "pretrain": ("trunk.resnet.",),
    "labeler": ("encoder.trunk.resnet.",),
    "saliency": ("rgb.trunk.resnet.", "flow.trunk.resnet."),
    "discriminator": (),
}
# What pre-training hands on: (its own prefix, the prefix in the later network).
PRETRAINED = {"labeler": ("trunk.", "encoder.trunk."), "saliency": ("", "rgb.")}


def initial_weights(
    network: str, shapes: Shapes, seed: int, imagenet: Weights | None, pretrained: Weights | None
) -> Weights:
    """Random weights, under ImageNet's, under pre-training's."""
    given: Weights = {}
    for prefix in RESNETS[network]:
        given |= moved(imagenet or {}, "", prefix)
    if pretrained and network in PRETRAINED:
        given |= moved(pretrained, *PRETRAINED[network])
    drawn = {name: _draw(network, name, shapes[name], seed) for name in shapes if name not in given}
    return drawn | given


def moved(tensors: dict, source: str, target: str) -> dict:
    """The entries under one prefix, put under another."""
    return {
        target + name[len(source) :]: x for name, x in tensors.items() if name.startswith(source)
    }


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
