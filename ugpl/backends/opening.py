"""These functions turn a user's choice of backend, device and precision into a `Backend`."""

import platform
from importlib import import_module
from importlib.util import find_spec

from ugpl.backends.backend import Backend
from ugpl.backends.chips import is_ascend
from ugpl.backends.ranks import LAUNCHERS, launched_for
from ugpl.errors import UgplError
from ugpl.system.console import mute

MIRRORS = {"torch": "torch_ref", "mindspore": "ms_impl"}


def choose_framework(name: str | None, device: str | None) -> str:
    """Return the framework that is named, or the launcher's, or an installed one that suits."""
    name = name.lower() if name else launched_for()
    if name and name not in MIRRORS:
        raise UgplError(f"Unknown backend {name!r}. Choose torch or mindspore, or onnx to predict.")
    candidates = [name] if name else ["mindspore"] if is_ascend(device) else list(MIRRORS)
    if not (installed := [framework for framework in candidates if find_spec(framework)]):
        extra = "ascend" if is_ascend(device) else candidates[0]
        raise UgplError(
            f"{' or '.join(candidates)} is not installed. "
            f"In ugpl's source folder, run: pip install '.[{extra}]'"
        )
    return installed[0]


def open_backend(
    name: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    compiled: bool = False,
) -> Backend:
    """Open a framework, by default on its best device. MindSpore always compiles."""
    name = choose_framework(name, device)
    if platform.machine() == "aarch64":
        # There a framework uses up the room for thread-local storage, and scikit-learn's OpenMP,
        # which scoring loads, would fail after hours of training.
        import_module("py_sod_metrics")
    device, precision = (x and x.lower() for x in (device, precision))
    return import_module(f"{MIRRORS[name]}.backend").Backend(device, compiled or None, precision)


def open_rank(
    name: str | None, device: str | None, precision: str | None, compiled: bool = False
) -> Backend:
    """Open a backend that, under a launcher, has joined the job's other processes."""
    if not (launched := launched_for()):
        return open_backend(name, device, precision, compiled)
    if (name := choose_framework(name, device)) != launched:
        raise UgplError(
            f"{LAUNCHERS[launched]} cannot start the {name} backend. Use {LAUNCHERS[name]}."
        )
    if device and ":" in device:
        raise UgplError(
            f"Under {LAUNCHERS[launched]} each rank takes its own device. Drop the number from "
            "--device, and choose with CUDA_VISIBLE_DEVICES or ASCEND_RT_VISIBLE_DEVICES."
        )
    backend = open_backend(name, device, precision, compiled)
    backend.device, backend.group = backend.find("ranks.join")(backend.device)
    mute(not backend.group.is_main)
    return backend
