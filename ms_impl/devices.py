"""This module chooses a device, and sets its arithmetic."""

import logging
import os
import platform
from functools import cache

import mindspore as ms
import numpy as np
from mindspore._c_expression import MSContext

from ugpl.backends.chips import Arithmetic, Chip
from ugpl.errors import UgplError

TARGETS = {"ascend": "Ascend", "npu": "Ascend", "gpu": "GPU", "cuda": "GPU", "cpu": "CPU"}
REMEDIES = {
    "Ascend": "Install the driver and CANN, and source CANN's set_env.sh, or use --device cpu.",
    "GPU": "Its wheel needs CUDA 11.1 or 11.6. Use --backend torch, or --device cpu.",
    "CPU": "A process has one device: start another, with --device cpu.",
}

# Without a number it takes DEVICE_ID, which msrun sets, and then refuses the same call again.
_set_device = cache(ms.set_device)


def accelerators() -> list[str]:
    contexts = {"Ascend": ms.device_context.ascend, "GPU": ms.device_context.gpu}
    logging.disable(logging.WARNING)  # an absent device makes this check log a page of warnings
    present = {target: x for target, x in contexts.items() if x.is_available()}
    logging.disable(logging.NOTSET)
    return [f"{target}:{i}" for target, x in present.items() for i in range(x.device_count())]


def select_device(device: str | None) -> str:
    """Check the device, which is in lower case. Without one, take the best that is present."""
    if int(np.__version__.split(".")[0]) > 1:
        raise UgplError(f"MindSpore fails under NumPy {np.__version__}. Run: pip install 'numpy<2'")
    # MindSpore's own default is the accelerator whose plug-in it could load.
    device = device or ms.get_context("device_target").lower()
    kind, _, index = device.partition(":")
    if kind not in TARGETS or (index and (kind == "cpu" or not index.isdecimal())):
        raise UgplError(f"MindSpore runs on Ascend, Ascend:N, GPU or CPU, not on {device}.")
    target = TARGETS[kind]
    if target == "CPU":
        # On AVX-512 the bundled oneDNN picks a reference convolution, 100 times slower.
        os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
        # With the pipeline, Python's thread spins on a whole core while it waits for a result.
        os.environ.setdefault("MS_DEV_RUNTIME_CONF", "graph_pipeline:False")
    name = f"{target}:{index}" if index else target
    absent = UgplError(f"MindSpore cannot use the device {name}. {REMEDIES[target]}")
    if target != "CPU" and f"{target}:{int(index or 0)}" not in accelerators():
        raise absent
    try:
        _set_device(target, int(index) if index else None)
    except RuntimeError as error:
        raise absent from error
    return name


def chip_of(device: str) -> Chip:
    if device.startswith("CPU"):
        return Chip("cpu", platform.machine())
    if device.startswith("Ascend"):
        # The public device name will not do: "Ascend910B" without a digit is the older chip.
        return Chip("ascend", MSContext.get_instance().get_ascend_soc_version())
    index = ms.get_current_device().device_id
    return Chip("cuda", ms.hal.get_device_name(index), ms.hal.get_device_capability(index)[0])


def configure(chip: Chip, arithmetic: Arithmetic) -> None:
    """Set the arithmetic once for the whole process, before its first operator."""
    if chip.kind == "cuda":
        ms.device_context.gpu.op_precision.conv_allow_tf32(arithmetic.lowers_float32)
        ms.device_context.gpu.op_precision.matmul_allow_tf32(False)
    elif arithmetic.precision_mode:
        ms.device_context.ascend.op_precision.precision_mode(arithmetic.precision_mode)
    elif chip.kind == "ascend":  # whose matrix products are in true float32 by default
        ms.device_context.ascend.op_precision.conv_allow_hf32(arithmetic.lowers_float32)


def peak_memory() -> int:
    """Return the most bytes that this process's tensors have held on an accelerator."""
    return 0 if ms.get_context("device_target") == "CPU" else ms.runtime.max_memory_allocated()
