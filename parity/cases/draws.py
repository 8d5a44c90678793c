"""Every host draws the same inputs and weights, from their names."""

import re
import zlib

import numpy as np

from parity.cases.rows import Input
from ugpl.formats.tensors import Shapes, Weights

LAST_IN_BOTTLENECK = re.compile(r"bn3\.weight$")
BATCH_NORM_BIAS = re.compile(r"(bn[12]?|downsample\.1)\.bias$")


def generator(*names: object) -> np.random.RandomState:
    """Return the old generator, since NumPy promises that only its streams never change."""
    return np.random.RandomState(zlib.crc32(repr(names).encode()))


def draw_input(spec: Input, *names: object) -> np.ndarray:
    random, shape = generator(*names), spec.shape
    if spec.kind == "picture":
        return _pictures(random, shape)
    if spec.kind == "mask8":
        return np.rint(255 * _masks(random, shape)).astype(np.uint8)
    if spec.kind == "tokens":  # as the cache holds them
        return random.normal(0, 1, shape).astype(np.float16)
    values = {
        "normal": lambda: random.normal(_offsets(random, shape), 1, shape),
        "positive": lambda: random.uniform(0.01, 1, shape),
        "sparse": lambda: random.normal(0, 1, shape) * random.randint(0, 2, shape),  # exact zeros
        "flat": lambda: np.full(shape, 0.5),
        "mask": lambda: _masks(random, shape),
    }[spec.kind]()
    return np.asarray(spec.scale * values, np.float32)


def draw_weights(shapes: Shapes, training: bool = False) -> Weights:
    """Nothing starts at 0 or 1, where a swapped or ignored tensor would go unseen."""
    drawn = {name: _weight(name, shape) for name, shape in shapes.items()}
    # Normalising by a small batch magnifies rounding at each layer, past what any 16-bit port
    # could meet. Weaker residual branches and fewer shut ReLUs calm that.
    for name in drawn if training else ():
        if LAST_IN_BOTTLENECK.search(name):
            drawn[name] /= 2
        elif BATCH_NORM_BIAS.search(name):
            drawn[name] += 0.7
    return {name: x.astype(np.float32) for name, x in drawn.items()}


def _weight(name: str, shape: tuple[int, ...]) -> np.ndarray:
    uniform = generator(name).uniform(-1, 1, shape)
    if len(shape) == 2 and shape[0] == shape[1] and name.endswith("project.weight"):
        return uniform / shape[1]  # CFGMM's unscaled affinity would saturate its softmax
    if len(shape) in (2, 4):
        return uniform * np.sqrt(3 / np.prod(shape[1:]))  # any larger, and eval mode saturates
    if name.endswith(("weight", "running_var")):
        # Sixteen undamped residual blocks would amplify rounding a hundred times.
        return (1 + uniform / 2) * (0.2 if LAST_IN_BOTTLENECK.search(name) else 1)
    return 0.3 * uniform


def _offsets(random: np.random.RandomState, shape: tuple[int, ...]) -> np.ndarray:
    """Images differ in their means, or a BatchNorm of those means would see only rounding."""
    return random.normal(0, 0.7, shape[:2] + (1,) * (len(shape) - 2))


def _pictures(random: np.random.RandomState, shape: tuple[int, ...]) -> np.ndarray:
    colours = random.randint(0, 160, (*shape[:2], 1, 1))
    return (colours + random.randint(0, 96, shape)).astype(np.uint8)


def _masks(random: np.random.RandomState, shape: tuple[int, ...]) -> np.ndarray:
    """Draw discs with soft edges. Of three or more, the first is empty and the last is full."""
    count, _, height, width = shape
    rows, columns = np.mgrid[:height, :width]
    down, across, radius = random.uniform(0.3, 0.5, (3, count, 1, 1, 1))
    distance = np.sqrt((rows / height - down) ** 2 + (columns / width - across) ** 2)
    masks = np.clip((radius - distance) * 8, 0, 1)
    if count > 2:
        masks[0], masks[-1] = 0, 1
    return masks
