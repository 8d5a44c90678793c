"""A predictor runs one entry point of a trained network, on named arrays."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ugpl.backends.backend import Backend
from ugpl.backends.folding import folded
from ugpl.formats.checkpoint import Checkpoint
from ugpl.models.registry import checkpoint_spec
from ugpl.models.task import Predictor, Predictors


def predictors_of(backend: Backend, checkpoint: Checkpoint) -> Predictors:
    """Return the checkpoint's predictors, which share one network that is built at first use."""
    spec, runtime = checkpoint_spec(checkpoint), backend.runtime

    @cache
    def network() -> Any:
        built = backend.build(spec, checkpoint)
        scaled, biases = folded(checkpoint.weights, runtime.norms(built))
        runtime.drop_batch_norms(backend.prepare(built, scaled, False), biases, backend.device)
        return built

    @cache
    def predictor(entry: str) -> Predictor:
        run = on_arrays(backend, getattr(network(), entry))
        return lambda **inputs: run(*(inputs[name] for name in spec.entries[entry]))

    return predictor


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
