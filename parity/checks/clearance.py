"""A clearance keeps a case away from the points where rounding would change a gradient."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

NUDGE = 2.0**-12


@dataclass(frozen=True)
class Clearance:
    """It says which draw of a step's inputs to take, and how many NUDGEs to add to each bias."""

    draw: int = 0
    nudges: Mapping[str, np.ndarray] = field(default_factory=dict)


# Takes the step's index, the live tensors, and a forward pass on a given draw.
Planner = Callable[[int, Mapping[str, Any], Callable[[int], object]], Clearance]


def following(plan: list[Clearance]) -> Planner:
    return lambda index, live, forward: plan[index] if plan else Clearance()
