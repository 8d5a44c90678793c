"""Video salient object detection from few masks. This package needs no deep learning framework."""

import importlib
from typing import Any

from ugpl.errors import UgplError

_FROM_ARRAYS = ("load", "read_frames", "score")
__all__ = ["UgplError", *_FROM_ARRAYS]


def __getattr__(name: str) -> Any:
    """Imported at first use, so that `ugpl --help` stays quick."""
    if name not in _FROM_ARRAYS:
        raise AttributeError(f"module 'ugpl' has no attribute {name!r}")
    return getattr(importlib.import_module("ugpl.arrays"), name)
