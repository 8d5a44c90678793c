"""Random weights and inputs serve to try a device, to time it, and to check an export."""

import cv2
import numpy as np

from ugpl.backends.backend import Backend
from ugpl.config.schema import Architecture, Config
from ugpl.formats.tensors import Weights
from ugpl.models.initial import initial_weights
from ugpl.models.registry import stage_spec
from ugpl.models.spec import MASK, MOTION, TOKENS, Inputs, shape_of
from ugpl.models.task import Arrays, stacked


def random_weights(backend: Backend, config: Config, stage: str) -> dict[str, Weights]:
    return {
        role: initial_weights(spec, backend.outline(spec, config).shapes, config.seed, {})
        for role, spec in stage_spec(config, stage).with_adversary.items()
    }


def random_batch(config: Config, stage: str, step: str) -> Arrays:
    spec, sizes = stage_spec(config, stage), config.architecture.in_training
    side, seeds = (
        sizes.trunk_size if spec.whole else sizes.size,
        range(getattr(config, stage).batch),
    )
    return stacked([random_sample(spec.steps[step].inputs, side, seed, sizes) for seed in seeds])


def random_sample(inputs: Inputs, side: int, seed: int, architecture: Architecture) -> Arrays:
    """Draw a disc of one texture on another, so that a trained network finds something in it."""
    random, sample = np.random.default_rng(seed), {}
    for name, kind in inputs.items():
        rows, columns = np.mgrid[:side, :side] / side - random.uniform(0.3, 0.7, (2, 1, 1))
        inside = np.hypot(rows, columns)[None] < 0.25
        texture = cv2.resize(random.uniform(0, 100, (8, 8, 3)), (side, side)).transpose(2, 0, 1)
        picture = texture + inside * random.uniform(50, 155, (3, 1, 1))
        sample[name] = (255 * inside if kind is MASK else picture).astype(np.uint8)
        if kind is MOTION:
            sample[name] = random.integers(120, 136, shape_of(kind, architecture), np.uint8)
        elif kind is TOKENS:
            sample[name] = random.normal(size=shape_of(kind, architecture)).astype(np.float16)
    return sample
