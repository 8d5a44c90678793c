"""These are the options of `pytest parity`."""

import shlex
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from parity.cases.faults import FAULTS
from parity.own.faults import CONVERSIONS
from parity.references.live import PRECISIONS
from parity.sides.side import ROUNDING
from ugpl.backends.opening import MIRRORS
from ugpl.formats.shipped import weights_path


def _path(text: str) -> Path:
    return Path(text).expanduser()  # a shell leaves a ~ after an equals sign alone


OPTIONS: dict[str, dict[str, Any]] = {
    "weights": {"type": weights_path, "metavar": "FILE", "help": "check this checkpoint alone"},
    "data": {"type": _path, "metavar": "DATA", "help": "a dataset or footage, for --weights"},
    "trunk": {"metavar": "NAME|FILE", "help": "the DINOv2 of --weights"},
    "port-weights": {"type": _path, "metavar": "FILE", "help": "a converted copy, for the port"},
    "port-backend": {"type": str.lower, "choices": MIRRORS, "help": "default: mindspore, if there"},
    "port-device": {"default": "cpu", "help": "cpu (the default), Ascend, cuda, or one with :N"},
    "port-precision": {"type": str.lower, "choices": ROUNDING, "default": "fp32"},
    "reference-device": {"help": "where PyTorch runs the reference (default: cpu)"},
    "reference-precision": {"type": str.lower, "choices": PRECISIONS, "help": "default: fp64"},
    "recording": {"type": _path, "metavar": "FILE", "help": "replay this as the reference"},
    "all-modes": {"action": "store_true", "help": "run every case both eager and compiled"},
    "plant": {"choices": [*FAULTS, *CONVERSIONS], "metavar": "FAULT", "help": "plant one fault"},
    "all-faults": {"action": "store_true", "help": "also plant each fault in turn, in --weights"},
    "report": {"type": _path, "metavar": "DIR", "help": "default: runs/parity/<time>"},
}


def add_options(add: Callable[..., None]) -> None:
    for name, settings in OPTIONS.items():
        add(f"--{name}", **settings)


def command_for(test: str, given: Namespace) -> str:
    """Return the command that runs one test under the same options, with a report of its own."""
    words = ["pytest", test]
    for name, settings in OPTIONS.items():
        value = getattr(given, name.replace("-", "_"))
        if value and value != settings.get("default") and name != "report":
            words.append(f"--{name}" if value is True else f"--{name}={value}")
    return shlex.join(words)
