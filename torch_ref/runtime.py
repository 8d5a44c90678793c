"""The framework's devices, tensors and gradients, as the rest of this mirror needs them."""

import gc
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ugpl.backend import Weights
from ugpl.checkpoint import require_shapes
from ugpl.errors import UgplError

Losses = tuple[Tensor, ...]

COMPILED = False  # by default: the reference stays eager


def select_device(device: str | None) -> str:
    """Check the device, which is in lower case. Without one, take the best that is present."""
    if device is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = device.replace("gpu", "cuda").partition(":")
    if device == "cpu":
        return device
    if kind != "cuda" or not (index == "" or index.isdecimal()):
        raise UgplError(
            f"PyTorch runs on cpu, cuda or cuda:N, not on {device}. "
            "For Ascend, use --backend mindspore."
        )
    if int(index or 0) >= torch.cuda.device_count():
        raise UgplError(
            f"PyTorch {torch.__version__} finds no device {device}. "
            "Install a CUDA build of PyTorch and NVIDIA's driver, or use --device cpu."
        )
    return device.replace("gpu", "cuda")


def release_memory() -> None:
    gc.collect()  # a trainer's steps refer to themselves
    torch.cuda.empty_cache()


def to_device(array: np.ndarray, device: str) -> Tensor:
    return torch.tensor(array, device=device)


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()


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


def prepare(network: nn.Module, weights: Weights, device: str, training: bool) -> None:
    """Load the weights, and fix the device and the mode before the first call."""
    write(tensors(network), weights)
    network.to(device).train(training)


def with_gradients(
    objective: Callable[..., Losses], weights: Sequence[Tensor]
) -> Callable[..., tuple[Losses, Sequence[Tensor]]]:
    """A function that gives the objective's results, and the gradients of the first of them."""

    def run(*inputs: Tensor) -> tuple[Losses, Sequence[Tensor]]:
        results = objective(*inputs)
        # An unused parameter gets zeros, as in MindSpore, so momentum and decay still move it.
        gradients = torch.autograd.grad(results[0], weights, materialize_grads=True)
        return tuple(result.detach() for result in results), gradients

    return run


def compile_graph(function: Callable, compiled: bool) -> Callable:
    """One graph for each set of input shapes, as in MindSpore."""
    return torch.compile(function, dynamic=False) if compiled else function


def on_arrays(function: Callable[..., Tensor], device: str) -> Callable[..., np.ndarray]:
    """A function of tensors as a function of arrays, for inference."""

    @torch.inference_mode()
    def run(*arrays: np.ndarray) -> np.ndarray:
        return to_numpy(function(*[to_device(array, device) for array in arrays]))

    return run
