"""The core reaches this framework's tensors and graphs through these functions."""

import gc
import logging
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops

from ms_impl.networks.layers import Convolution, Linear
from ms_impl.precision import widened
from ugpl.backends.folding import Biases
from ugpl.backends.protocol import MINDSPORE_NAMES, Norms

COMPILER = "ms_backend"  # named, so that no chip falls back to the deprecated GE
HALVES = {"fp16": ms.float16, "bf16": ms.bfloat16}
NORMS = (nn.BatchNorm2d, nn.LayerNorm)
CHECKPOINT_NAMES = {theirs: ours for ours, theirs in MINDSPORE_NAMES.items()}

without_gradients = without_values = nullcontext  # MindSpore makes neither until it is asked
scalar = partial(Tensor, dtype=ms.float32)  # the compiler would take a number for a constant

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


def assign(tensor: Tensor, value: np.ndarray) -> None:
    # After set_data, a graph that has run would go on with the old buffer.
    ops.assign(tensor, Tensor(np.array(value, np.float32)))


def tensors(network: nn.Cell) -> dict[str, Parameter]:
    """Return the live parameters and BatchNorm statistics, under their checkpoint names."""
    live, renamed = {}, norms(network)
    for name, parameter in network.parameters_and_names():
        layer, dot, leaf = name.rpartition(".")
        live[layer + dot + CHECKPOINT_NAMES[leaf] if layer in renamed else name] = parameter
    return live


def trained(network: nn.Cell) -> dict[str, Parameter]:
    """Return the parameters that are not frozen."""
    return {name: x for name, x in tensors(network).items() if x.requires_grad}


def norms(network: nn.Cell) -> Norms:
    layers = network.cells_and_names()
    return {name: getattr(x, "follows", ()) for name, x in layers if isinstance(x, NORMS)}


def prepare(network: nn.Cell, device: str, training: bool, precision: str) -> None:
    """Fix the mode and the precision before the first call, since compiled code keeps them."""
    network.set_train(training)
    for _, layer in network.cells_and_names():
        if isinstance(layer, Convolution | Linear) and layer.may_lower:
            layer.lowered = HALVES.get(precision)


def drop_batch_norms(network: nn.Cell, biases: Biases, device: str) -> None:
    """Replace each BatchNorm by a bias on its convolution, whose weights are scaled already."""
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
    """Compile one static graph for each set of input shapes, as Ascend wants."""
    return ms.jit(function, fullgraph=True, backend=COMPILER) if compiled else function
