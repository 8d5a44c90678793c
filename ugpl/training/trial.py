"""Trainers on random weights and batches, to try a device or to time it."""

import numpy as np

from ugpl.backend import INPUTS, NETWORKS, Backend, Batch, Weights
from ugpl.config import Config
from ugpl.training.initial import initial_weights


def random_weights(backend: Backend, config: Config, stage: str) -> dict[str, Weights]:
    shapes = {x: backend.shapes(x, config.architecture, config.method) for x in NETWORKS[stage]}
    return {name: initial_weights(name, shapes[name], config.seed, None, None) for name in shapes}


def random_batch(config: Config, stage: str, kind: str) -> Batch:
    """Blocks of colour, and masks in blocks of black and white."""
    random, side = np.random.default_rng(config.seed), config.architecture.size
    cells = np.arange(side) * 8 // side
    batch = {}
    for name in INPUTS[stage, kind]:
        is_mask = name.endswith(("mask", "label", "prior"))
        coarse = random.integers(0, 256, (getattr(config, stage).batch, 1 if is_mask else 3, 8, 8))
        coarse = 255 * (coarse > 170) if is_mask else coarse
        batch[name] = coarse[:, :, cells][..., cells].astype(np.uint8, "C")
    return batch
