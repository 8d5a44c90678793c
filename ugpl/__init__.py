"""ugpl finds the salient object in video, from few masks. This package needs no framework."""

import importlib
from typing import TYPE_CHECKING, Any

from ugpl.errors import UgplError

if TYPE_CHECKING:
    from ugpl.arrays import Labeler, Saliency, load, load_labeler, read_frames, score

__all__ = ["Labeler", "Saliency", "UgplError", "load", "load_labeler", "read_frames", "score"]


def __getattr__(name: str) -> Any:
    """Import the API at its first use, so that `ugpl --help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module 'ugpl' has no attribute {name!r}")
    return getattr(importlib.import_module("ugpl.arrays"), name)
