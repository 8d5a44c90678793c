"""A predictor runs one entry point of a trained network, on named arrays."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import cv2
import numpy as np

from ugpl.backends.backend import Backend
from ugpl.backends.folding import folded
from ugpl.config.schema import Architecture
from ugpl.formats.checkpoint import Checkpoint, Trunk
from ugpl.formats.tensors import Weights
from ugpl.models.initial import moved
from ugpl.models.registry import checkpoint_spec
from ugpl.models.task import Predictor, Predictors


def predictors_of(backend: Backend, checkpoint: Checkpoint) -> Predictors:
    """Return the checkpoint's predictors, which share one network that is built at first use."""

    @cache
    def network() -> Any:
        built, weights = assembled(backend, checkpoint)
        scaled, biases = folded(weights, backend.runtime.norms(built))
        backend.prepare(built, scaled, False)
        backend.runtime.drop_batch_norms(built, biases, backend.device)
        return built

    return _entry_points(backend, checkpoint, network)


class Reloaded:
    """Its predictors take new weights without being compiled again, so BatchNorm is not folded."""

    def __init__(self, backend: Backend, checkpoint: Checkpoint) -> None:
        self.backend, self.checkpoint, self.network = backend, checkpoint, None
        self.predictors = _entry_points(backend, checkpoint, lambda: self.network)

    def load(self, weights: Weights) -> None:
        backend = self.backend
        built, whole = assembled(backend, replace(self.checkpoint, weights=weights))
        if self.network is None:
            self.network = backend.prepare(built, whole, False)
        else:
            backend.write(backend.runtime.tensors(self.network), whole)


def _entry_points(backend: Backend, checkpoint: Checkpoint, network: Callable) -> Predictors:
    entries = checkpoint_spec(checkpoint).entries

    @cache
    def predictor(entry: str) -> Predictor:
        run = on_arrays(backend, getattr(network(), entry))
        return lambda **inputs: run(*(inputs[name] for name in entries[entry]))

    return predictor


def assembled(backend: Backend, checkpoint: Checkpoint) -> tuple[Any, Weights]:
    """Return the network that predicts and its weights, with any frozen trunk's among them."""
    spec = checkpoint_spec(checkpoint)
    if not (spec.whole and checkpoint.trunk):
        return backend.build(spec, checkpoint), checkpoint.weights
    weights = moved(_on_grid(checkpoint.trunk, checkpoint.architecture.grid), "", "trunk.")
    weights |= moved(checkpoint.weights, "", "head.")
    return backend.find(spec.whole)(checkpoint.architecture), weights


def trunk_predictor(backend: Backend, architecture: Architecture, trunk: Trunk) -> Predictor:
    """Return a predictor of the trunk's tokens, which is built at its first use."""

    @cache
    def run() -> Predictor:
        network = backend.find("networks.dinov2.DinoV2")(architecture)
        return on_arrays(
            backend, backend.prepare(network, _on_grid(trunk, architecture.grid), False)
        )

    return lambda frame: run()(frame)


def on_arrays(backend: Backend, function: Callable) -> Callable[..., np.ndarray]:
    """Turn a mirror's function of tensors into a function of arrays, for inference."""
    runtime = backend.runtime
    compiled = runtime.compile_graph(function, backend.compiled)

    def run(*arrays: np.ndarray) -> np.ndarray:
        with runtime.without_gradients():
            return runtime.to_numpy(
                compiled(*[runtime.to_device(x, backend.device) for x in arrays])
            )

    return run


def _on_grid(trunk: Trunk, grid: int) -> Weights:
    """Return the trunk's weights, with its positions resized as DINOv2 resizes them."""
    (stored,) = trunk.weights["positions"]
    planes = stored.T.reshape(stored.shape[1], math.isqrt(len(stored)), -1)
    resized = [cv2.resize(x, (grid, grid), interpolation=cv2.INTER_CUBIC) for x in planes]
    return trunk.weights | {"positions": np.dstack(resized).reshape(1, grid**2, -1)}
