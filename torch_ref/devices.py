"""This module chooses a device, and sets its arithmetic."""

import platform

import torch

from ugpl.backends.chips import Arithmetic, Chip
from ugpl.errors import UgplError


def accelerators() -> list[str]:
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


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


def chip_of(device: str) -> Chip:
    if device == "cpu":
        return Chip("cpu", platform.machine())
    properties = torch.cuda.get_device_properties(device)
    return Chip("cuda", properties.name, properties.major)


def configure(chip: Chip, arithmetic: Arithmetic) -> None:
    """Set the whole process's arithmetic. Matrix products are in true float32 by default."""
    if chip.kind == "cuda":
        torch.backends.cudnn.allow_tf32 = arithmetic.lowers_float32
        # Shapes are fixed, so trying each algorithm once pays. fp32 is for repeatable comparisons.
        torch.backends.cudnn.benchmark = arithmetic.precision != "fp32"


def peak_memory() -> int:
    """Return the most bytes that this process's tensors have held on an accelerator."""
    return max(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count())), default=0)
