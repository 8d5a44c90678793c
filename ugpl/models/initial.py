"""Initial weights are drawn in NumPy, so that a seed means the same run in both frameworks."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from ugpl.errors import UgplError
from ugpl.formats.tensors import Shapes, Weights, require_shapes
from ugpl.models.sampling import seeded
from ugpl.models.spec import Spec


def initial_weights(
    spec: Spec, shapes: Shapes, seed: int, sources: Mapping[str, Weights]
) -> Weights:
    """Take what the spec inherits from the pretrained `sources`, and draw the other tensors."""
    given = inherited(spec, shapes, sources)
    draw = spec.draw or partial(drawn, spec.role)
    return {x: given[x] if x in given else draw(x, shapes[x], seed) for x in shapes}


def inherited(spec: Spec, shapes: Shapes, sources: Mapping[str, Weights]) -> Weights:
    """Return the tensors that the spec takes from the sources. One that is missing is an error."""
    given: Weights = {}
    for start in (x for x in spec.starts if x.source in sources):
        wanted = {
            k: x for k, x in shapes.items() if k.startswith(start.prefix) and k not in start.new
        }
        if not wanted:
            raise UgplError(f"The {spec.kind} network has no {start.prefix}, which its spec fills.")
        offered = moved(sources[start.source], start.source_prefix, start.prefix)
        taken = {name: offered[name] for name in wanted if name in offered}
        require_shapes(taken, wanted, f"What {start.source} gives to the {spec.kind} network")
        given |= taken
    return given


def moved(tensors: dict, source: str, target: str) -> dict:
    """Return the entries that are under one prefix, with another prefix in its place."""
    return {target + k[len(source) :]: x for k, x in tensors.items() if k.startswith(source)}


def drawn(
    stream: str, name: str, shape: tuple[int, ...], seed: int, deviation: float | None = None
) -> np.ndarray:
    """Draw one tensor. A convolution is Kaiming-normal, unless it is given a `deviation`."""
    if len(shape) <= 1:  # a normalisation starts as the identity, and a bias at zero
        return np.full(shape, name.endswith(("weight", "running_var")), np.float32)
    random, fan_in = seeded(seed, f"{stream} {name}"), math.prod(shape[1:])
    if len(shape) == 2:  # as PyTorch starts a linear layer
        return (random.uniform(-1, 1, shape) / np.sqrt(fan_in)).astype(np.float32)
    return random.normal(0, deviation or np.sqrt(2 / fan_in), shape).astype(np.float32)


def small_after_resnet(stream: str, name: str, shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Under BatchNorm small weights learn faster, which matters in a short training."""
    return drawn(stream, name, shape, seed, None if ".resnet." in name else 0.01)
