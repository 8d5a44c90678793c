"""The framework's tensors and graphs, as the rest of this mirror needs them."""

import gc
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from torch_ref.layers import Convolution
from torch_ref.precision import widened
from ugpl import heap
from ugpl.backend import Weights
from ugpl.checkpoint import require_shapes
from ugpl.folding import Biases

Losses = tuple[Tensor, ...]

COMPILED = False  # by default: the reference stays eager
HALVES = {"fp16": torch.float16, "bf16": torch.bfloat16}


def release_memory() -> None:
    gc.collect()  # a trainer's steps refer to themselves
    torch.cuda.empty_cache()
    heap.hand_back()


def to_device(array: np.ndarray, device: str) -> Tensor:
    host = torch.tensor(array)
    if device == "cpu":
        return host
    # From pinned memory, the copy runs while the host goes on to queue the step.
    return (host.pin_memory() if device.startswith("cuda") else host).to(device, non_blocking=True)


def to_numpy(tensor: Tensor) -> np.ndarray:
    return widened(tensor.detach()).cpu().numpy().copy()


def tensors(network: nn.Module) -> dict[str, Tensor]:
    """The live parameters and BatchNorm statistics, under their checkpoint names."""
    state = network.state_dict()
    return {name: tensor for name, tensor in state.items() if "num_batches" not in name}


def read(live: Mapping[str, Tensor]) -> Weights:
    return {name: to_numpy(tensor) for name, tensor in live.items()}


def write(live: Mapping[str, Tensor], values: Weights) -> None:
    require_shapes(values, {name: tuple(x.shape) for name, x in live.items()}, "The checkpoint")
    for name, tensor in live.items():
        tensor.copy_(torch.tensor(values[name]))


def prepare(
    network: nn.Module, weights: Weights, device: str, training: bool, precision: str = "fp32"
) -> None:
    """Load the weights, and fix the device and the mode before the first call."""
    write(tensors(network), weights)
    network.to(device).train(training)
    if device != "cpu" or precision in HALVES:  # the layout of tensor cores and of 16-bit oneDNN
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in network.modules():
        if isinstance(layer, Convolution) and layer.may_lower:
            layer.lowered = HALVES.get(precision)


def drop_batch_norms(network: nn.Module, biases: Biases, device: str) -> None:
    """Each gives way to a bias on its convolution, whose weights are scaled already."""
    for (convolution, batch_norm), bias in biases.items():
        network.get_submodule(convolution).bias = nn.Parameter(
            to_device(bias, device).to(torch.get_default_dtype())
        )
        owner, _, name = batch_norm.rpartition(".")
        setattr(network.get_submodule(owner), name, nn.Identity())
    if device == "cpu":  # where oneDNN then has no activations to reorder
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def compile_graph(function: Callable, compiled: bool) -> Callable:
    """One graph for each set of input shapes, as in MindSpore."""
    return torch.compile(function, dynamic=False) if compiled else function


def on_arrays(function: Callable[..., Tensor], device: str) -> Callable[..., np.ndarray]:
    """A function of tensors as a function of arrays, for inference."""

    @torch.inference_mode()
    def run(*arrays: np.ndarray) -> np.ndarray:
        return to_numpy(function(*[to_device(array, device) for array in arrays]))

    return run
