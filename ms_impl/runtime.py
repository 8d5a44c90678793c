"""The framework's devices, tensors and gradients, as the rest of this mirror needs them."""

import gc
import logging
import os
from collections.abc import Callable, Mapping, Sequence

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops

from ugpl.backend import MINDSPORE_BATCH_NORM, Weights
from ugpl.checkpoint import require_shapes
from ugpl.errors import UgplError

Losses = tuple[Tensor, ...]

COMPILED = True  # by default
TARGETS = {"ascend": "Ascend", "npu": "Ascend", "gpu": "GPU", "cuda": "GPU", "cpu": "CPU"}
REMEDIES = {
    "Ascend": "Install the driver and CANN, and source CANN's set_env.sh, or use --device cpu.",
    "GPU": "Its wheel needs CUDA 11.1 or 11.6. Use --backend torch, or --device cpu.",
    "CPU": "A process has one device: start another, with --device cpu.",
}
CHECKPOINT_NAMES = {theirs: ours for ours, theirs in MINDSPORE_BATCH_NORM.items()}


def select_device(device: str | None) -> str:
    """Check the device, which is in lower case. Without one, take the best that is present."""
    if int(np.__version__.split(".")[0]) > 1:
        raise UgplError(f"MindSpore fails under NumPy {np.__version__}. Run: pip install 'numpy<2'")
    # MindSpore's own default is the accelerator whose plug-in it could load.
    device = device or ms.get_context("device_target").lower()
    kind, _, index = device.partition(":")
    if kind not in TARGETS or not (index == "" or index.isdecimal()):
        raise UgplError(f"MindSpore runs on Ascend, Ascend:N, GPU or CPU, not on {device}.")
    target = TARGETS[kind]
    if target == "CPU":
        # On AVX-512 the bundled oneDNN picks a reference convolution, 100 times slower.
        os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
        # With the pipeline, Python's thread spins on a whole core while it waits for a result.
        os.environ.setdefault("MS_DEV_RUNTIME_CONF", "graph_pipeline:False")
    name = f"{target}:{index}" if index else target
    absent = UgplError(f"MindSpore cannot use the device {name}. {REMEDIES[target]}")
    context = getattr(ms.device_context, target.lower())
    logging.disable(logging.WARNING)  # an absent device makes this check log a page of warnings
    available = context.is_available()
    logging.disable(logging.NOTSET)
    if not available:
        raise absent
    try:
        ms.set_device(target, int(index) if index else None)
    except RuntimeError as error:
        raise absent from error
    if int(index or 0) >= context.device_count():
        raise absent
    return name


def release_memory() -> None:
    gc.collect()  # a trainer's steps refer to themselves
    ms.ms_memory_recycle()  # compiled graphs would keep their buffers for good


def to_device(array: np.ndarray, device: str) -> Tensor:
    """MindSpore has one device for each process, which `select_device` has set."""
    return Tensor(array)


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.asnumpy().copy()  # asnumpy() shares a live parameter's memory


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


def prepare(network: nn.Cell, weights: Weights, device: str, training: bool) -> None:
    """Load the weights, and fix the mode before the first call: compiled code keeps it."""
    write(tensors(network), weights)
    network.set_train(training)


def with_gradients(
    objective: Callable[..., Losses], weights: Sequence[Parameter]
) -> Callable[..., tuple[Losses, Sequence[Tensor]]]:
    """A function that gives the objective's results, and the gradients of the first of them."""

    def split(*inputs: Tensor) -> tuple[Tensor, Losses]:
        results = objective(*inputs)
        return results[0], results

    differentiate = ms.value_and_grad(split, None, weights, has_aux=True)

    def run(*inputs: Tensor) -> tuple[Losses, Sequence[Tensor]]:
        (_, results), gradients = differentiate(*inputs)
        return results, gradients

    return run


def compile_graph(function: Callable, compiled: bool) -> Callable:
    """One static graph for each set of input shapes, as Ascend wants."""
    return ms.jit(function, fullgraph=True) if compiled else function


def on_arrays(function: Callable[..., Tensor], device: str) -> Callable[..., np.ndarray]:
    """A function of tensors as a function of arrays, for inference."""

    def run(*arrays: np.ndarray) -> np.ndarray:
        return to_numpy(function(*[to_device(array, device) for array in arrays]))

    return run
