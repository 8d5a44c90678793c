"""The framework's tensors and graphs, as the rest of this mirror needs them."""

import gc
import logging
import os
from collections.abc import Callable, Mapping

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops

from ms_impl.layers import Convolution
from ms_impl.precision import widened
from ugpl.backend import MINDSPORE_BATCH_NORM, Weights
from ugpl.checkpoint import require_shapes
from ugpl.folding import Biases

Losses = tuple[Tensor, ...]

COMPILED = True  # by default
COMPILER = "ms_backend"  # named, so that no chip falls back to the deprecated GE
HALVES = {"fp16": ms.float16, "bf16": ms.bfloat16}
CHECKPOINT_NAMES = {theirs: ours for ours, theirs in MINDSPORE_BATCH_NORM.items()}

# It takes each new trainer's or predictor's function for an old one that is compiled by mistake.
logging.getLogger(f"ME.mindspore.log.{os.getpid()}").addFilter(
    lambda record: "compiled again" not in record.getMessage()
)


def release_memory() -> None:
    gc.collect()  # a trainer's steps refer to themselves
    ms.ms_memory_recycle()  # compiled graphs would keep their buffers for good


def to_device(array: np.ndarray, device: str) -> Tensor:
    """MindSpore has one device for each process, which `select_device` has set."""
    return Tensor(array)


def to_numpy(tensor: Tensor) -> np.ndarray:
    return widened(tensor).asnumpy().copy()  # asnumpy() shares a live parameter's memory


def tensors(network: nn.Cell) -> dict[str, Parameter]:
    """The live parameters and BatchNorm statistics, under their checkpoint names."""
    live = {}
    for name, parameter in network.parameters_and_names():
        owner, dot, leaf = name.rpartition(".")
        live[owner + dot + CHECKPOINT_NAMES.get(leaf, leaf)] = parameter
    return live


def read(live: Mapping[str, Parameter]) -> Weights:
    return {name: to_numpy(tensor) for name, tensor in live.items()}


def write(live: Mapping[str, Parameter], values: Weights) -> None:
    require_shapes(values, {name: tuple(x.shape) for name, x in live.items()}, "The checkpoint")
    for name, tensor in live.items():
        # In place: after set_data, a graph that has run would go on with the old buffer.
        ops.assign(tensor, Tensor(np.array(values[name], np.float32)))


def prepare(
    network: nn.Cell, weights: Weights, device: str, training: bool, precision: str = "fp32"
) -> None:
    """Load the weights, and fix the mode before the first call: compiled code keeps it."""
    write(tensors(network), weights)
    network.set_train(training)
    for _, layer in network.cells_and_names():
        if isinstance(layer, Convolution) and layer.may_lower:
            layer.lowered = HALVES.get(precision)


def drop_batch_norms(network: nn.Cell, biases: Biases, device: str) -> None:
    """Each gives way to a bias on its convolution, whose weights are scaled already."""
    layers = dict(network.cells_and_names())
    for (convolution, batch_norm), bias in biases.items():
        layers[convolution].has_bias = True
        layers[convolution].bias = Parameter(bias, name=f"{convolution}.bias")
        owner, _, name = batch_norm.rpartition(".")
        if name.isdecimal():
            layers[owner][int(name)] = nn.Identity()
        else:
            setattr(layers[owner], name, nn.Identity())


def compile_graph(function: Callable, compiled: bool) -> Callable:
    """One static graph for each set of input shapes, as Ascend wants."""
    return ms.jit(function, fullgraph=True, backend=COMPILER) if compiled else function


def on_arrays(function: Callable[..., Tensor], device: str) -> Callable[..., np.ndarray]:
    """A function of tensors as a function of arrays, for inference."""

    def run(*arrays: np.ndarray) -> np.ndarray:
        return to_numpy(function(*[to_device(array, device) for array in arrays]))

    return run
