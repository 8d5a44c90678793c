"""This module knows which precisions each chip has, and how to set it up for one.

No framework is asked here.
"""

from dataclasses import dataclass
from typing import Literal

from ugpl.errors import UgplError

PRECISIONS = ("fp32", "tf32", "fp16", "bf16")
AMPERE = 8  # the first CUDA generation with TF32 and bfloat16


@dataclass(frozen=True)
class Chip:
    kind: Literal["cpu", "cuda", "ascend"]
    # For Ascend this is MindSpore's SoC version, where "ascend910" covers all of the first 910s.
    name: str
    capability: int = 0  # CUDA's major version

    @property
    def lacks_float32(self) -> bool:
        """Say whether its matrix unit takes float16 alone."""
        return self.name == "ascend910" or self.name.startswith("ascend310")


@dataclass(frozen=True)
class Arithmetic:
    """`precision` is that of the convolutions and of the activations between them."""

    precision: str
    precision_mode: str | None = None  # CANN's, where its default would refuse to run

    @property
    def lowers_float32(self) -> bool:
        """Say whether float32 runs as CUDA's TF32 or Ascend's HF32, as it does by their default."""
        return self.precision == "tf32"

    @property
    def scales_loss(self) -> bool:
        return self.precision == "fp16"


def is_ascend(device: str | None) -> bool:
    return (device or "").lower().startswith(("ascend", "npu"))


def precisions_of(framework: str, chip: Chip) -> tuple[str, ...]:
    """Return the precisions that a framework has on a chip. The default comes first."""
    if chip.lacks_float32:
        return ("fp16",)
    if chip.kind == "ascend":
        return ("tf32", "fp32", "fp16", "bf16")
    bfloat16 = ("bf16",) if framework == "torch" else ()  # MindSpore has it on Ascend alone
    if chip.kind == "cpu":
        return ("fp32", "fp16", *bfloat16)
    return ("tf32", "fp32", "fp16", *bfloat16) if chip.capability >= AMPERE else ("fp32", "fp16")


def arithmetic_for(framework: str, chip: Chip, precision: str | None = None) -> Arithmetic:
    available = precisions_of(framework, chip)
    if precision and precision not in available:
        raise UgplError(
            f"{framework} has no {precision} convolution on {chip.name}. "
            f"Choose a precision from: {', '.join(available)}."
        )
    # CFGMM's float32 matrix products are an error on such a chip, unless CANN may lower them.
    return Arithmetic(
        precision or available[0], "allow_fp32_to_fp16" if chip.lacks_float32 else None
    )
