"""A trace has the output of every layer and every function of a mirror, as it runs eagerly.

Hooks would miss functions such as `resize` and `warp`. Python's profiler sees each return, in
the same way in both frameworks.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from parity.checks.observations import ITSELF, Observations
from parity.sides.fading import INNER
from parity.sides.side import Side

FORWARD_METHODS = ("forward", "construct")


@contextmanager
def tracing(
    side: Side, networks: Mapping[str, Any], seen: Observations, step: int
) -> Iterator[None]:
    """`networks` maps a prefix to each network. A second call is named `<layer> #2`."""
    paths = {
        id(layer): (prefix + path.replace(f".{INNER}", "")).rstrip(".") or ITSELF
        for prefix, network in networks.items()
        for path, layer in side.layers(network)
        if not hasattr(layer, INNER)
    }
    folder = Path(side.runtime.__file__).parent
    files = {str(x) for x in (*folder.glob("networks/*.py"), folder / "losses.py")}
    calls: Counter[str] = Counter()

    def name_of(frame: FrameType) -> str | None:
        function = frame.f_code.co_name
        if function in FORWARD_METHODS:
            return paths.get(id(frame.f_locals.get("self")))
        if frame.f_code.co_filename not in files or function.startswith("<"):
            return None
        caller: FrameType | None = frame
        while caller and id(caller.f_locals.get("self")) not in paths:
            caller = caller.f_back
        owner = paths[id(caller.f_locals["self"])] if caller else ITSELF
        return f"{function}()" if owner == ITSELF else f"{owner}.{function}()"

    def watch(frame: FrameType, event: str, result: Any) -> None:
        if event != "return" or result is None or not (name := name_of(frame)):
            return
        calls[name] += 1
        if isinstance(result, tuple):
            value = np.concatenate([side.runtime.to_numpy(x).ravel() for x in result])
        else:
            value = side.runtime.to_numpy(result)
        seen.add(step, "activation", [(name + f" #{calls[name]}" * (calls[name] > 1), value)])

    earlier = sys.getprofile()
    sys.setprofile(watch)
    try:
        with seen.watching():
            yield
    finally:
        sys.setprofile(earlier)
