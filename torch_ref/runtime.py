"""The core reaches this framework's tensors and graphs through these functions."""

import gc
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from torch_ref.networks.layers import Convolution, Linear
from torch_ref.precision import widened
from ugpl.backends.folding import Biases
from ugpl.backends.protocol import Norms

HALVES = {"fp16": torch.float16, "bf16": torch.bfloat16}
NORMS = (nn.BatchNorm2d, nn.LayerNorm)

without_gradients = torch.inference_mode
without_values = partial(torch.device, "meta")
scalar = float  # a learning rate, as a step takes it


def release_memory() -> None:
    gc.collect()  # a trainer's steps refer to themselves
    torch.cuda.empty_cache()


def to_device(array: np.ndarray, device: str) -> Tensor:
    host = torch.tensor(array)
    if device == "cpu":
        return host
    # From pinned memory, the copy runs while the host goes on to queue the step.
    return (host.pin_memory() if device.startswith("cuda") else host).to(device, non_blocking=True)


def to_numpy(tensor: Tensor) -> np.ndarray:
    return widened(tensor.detach()).cpu().numpy().copy()


def assign(tensor: Tensor, value: np.ndarray) -> None:
    tensor.copy_(torch.tensor(value))


def tensors(network: nn.Module) -> dict[str, Tensor]:
    """Return the live parameters and BatchNorm statistics, under their checkpoint names."""
    state = network.state_dict()
    return {name: tensor for name, tensor in state.items() if "num_batches" not in name}


def trained(network: nn.Module) -> dict[str, Tensor]:
    """Return the parameters that are not frozen."""
    return {name: x for name, x in network.named_parameters() if x.requires_grad}


def norms(network: nn.Module) -> Norms:
    layers = network.named_modules()
    return {name: getattr(x, "follows", ()) for name, x in layers if isinstance(x, NORMS)}


def prepare(network: nn.Module, device: str, training: bool, precision: str) -> None:
    """Fix the device, the mode and the precision, before the first call."""
    network.to(device).train(training)
    if device != "cpu" or precision in HALVES:  # the layout of tensor cores and of 16-bit oneDNN
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in network.modules():
        if isinstance(layer, Convolution | Linear) and layer.may_lower:
            layer.lowered = HALVES.get(precision)


def drop_batch_norms(network: nn.Module, biases: Biases, device: str) -> None:
    """Replace each BatchNorm by a bias on its convolution, whose weights are scaled already."""
    for (convolution, batch_norm), bias in biases.items():
        network.get_submodule(convolution).bias = nn.Parameter(
            to_device(bias, device).to(torch.get_default_dtype())
        )
        owner, _, name = batch_norm.rpartition(".")
        setattr(network.get_submodule(owner), name, nn.Identity())
    if device == "cpu":  # where oneDNN then has no activations to reorder
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def compile_graph(function: Callable, compiled: bool) -> Callable:
    """Compile one graph for each set of input shapes, as in MindSpore."""
    return torch.compile(function, dynamic=False) if compiled else function
