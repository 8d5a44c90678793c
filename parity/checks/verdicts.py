"""A verdict says whether a side meets each limit on what the reference expects of a case."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parity.cases.rows import Case
from parity.checks.clearance import Clearance
from parity.checks.observations import FORWARD, Key, Observations
from parity.checks.ranges import Ranges
from parity.checks.sketch import fold
from parity.sides.side import ROUNDING, Side

# Two correct float32 programs differ by a small multiple of either's error. Four bits cover that.
HEADROOM = 16
ROUGH_HEADROOM = 4  # in 16 bits both round at the same few places, so their errors are closer
WITHOUT_CONVOLUTIONS = ("loss", "optimizer", "schedule")


class Expected(NamedTuple):
    sketch: np.ndarray
    norm: float
    noise: float  # the distance of PyTorch's float32 from its own float64
    rough: float = 0.0  # the same with float16's rounding, for a user's own model


@dataclass(frozen=True)
class Expectation:
    values: dict[Key, Expected]  # in execution order
    plan: list[Clearance]
    ranges: Ranges = field(default_factory=dict)  # of a user's own model


class Check(NamedTuple):
    key: Key
    error: float
    limit: float
    source: str

    @property
    def passed(self) -> bool:
        return self.error <= self.limit

    @property
    def margin(self) -> float:
        return self.limit / self.error if self.error else math.inf

    def __str__(self) -> str:
        return f"{self.key}: error {self.error:.1e}, limit {self.limit:.1e} ({self.source})"


@dataclass(frozen=True)
class Verdict:
    level: str
    case: str
    mode: str
    checks: list[Check]  # in execution order
    unjudged: int = 0

    @property
    def first_divergence(self) -> Check | None:
        return next((check for check in self.checks if not check.passed), None)


def relative_error(found: np.ndarray, expected: np.ndarray, norm: float) -> float:
    """Return the relative L2 between sketches. Only zeros pass for zeros, and NaN never passes."""
    if found.size < expected.size:
        return math.inf
    distance = float(np.linalg.norm(fold(found, expected.size) - expected))
    if distance == 0:
        return 0.0
    return distance / norm if norm and math.isfinite(distance) else math.inf


def judge(case: Case, side: Side, found: Observations, expectation: Expectation) -> Verdict:
    expected = {
        key: value
        for key, value in expectation.values.items()
        if not (side.compiled and key.quantity == "activation")
    }
    limits = limits_of(case.level, expectation, side.precision)
    checks = [
        Check(key, relative_error(found[key], value.sketch, value.norm), *limits[key])
        if key in found
        else Check(key, math.inf, 0, "only the reference has it")
        for key, value in expected.items()
        if key in limits
    ]
    unjudged = len(expected) - len(checks)
    # A mirror may take more small steps to a result, but may have no tensor of its own.
    extra = [key for key in found if key not in expected and key.quantity != "activation"]
    checks += [Check(key, math.inf, 0, "the reference lacks it") for key in extra]
    return Verdict(case.level, case.name, side.mode, checks, unjudged)


def limits_of(level: str, expectation: Expectation, precision: str) -> dict[Key, tuple[float, str]]:
    """Return HEADROOM times the largest of three measures of rounding, and which one that is."""
    if level in WITHOUT_CONVOLUTIONS:
        precision = "fp32"
    groups: dict[tuple[int, str], list[float]] = {}
    for key, value in expectation.values.items():
        if value.norm:
            groups.setdefault(_like(key), []).append(value.noise)
    # One layer's noise can be low by luck. The median of its like cannot.
    typical = {group: float(np.median(noises)) for group, noises in groups.items()}
    limits = {}
    for key, value in expectation.values.items():
        if precision != "fp32" and level != "layer" and _follows_a_kink(key):
            continue
        noise, source = max(
            (value.noise, "PyTorch's float32 noise here"),
            (typical.get(_like(key), 0), "PyTorch's median float32 noise"),
            (ROUNDING[precision], f"{precision} rounding"),
        )
        limits[key] = (HEADROOM * noise, f"{HEADROOM} x {source}")
        rough = ROUGH_HEADROOM * value.rough * ROUNDING[precision] / ROUNDING["fp16"]
        if precision != "fp32" and rough > limits[key][0]:
            limits[key] = (rough, f"{ROUGH_HEADROOM} x PyTorch's error here at this rounding")
    return limits


def _like(key: Key) -> tuple[int, str]:
    """A step's few losses make no median, so they join the other means of its forward pass."""
    return key.step, "statistics" if key.quantity == "loss" else key.quantity


def _follows_a_kink(key: Key) -> bool:
    """Rounding to 16 bits crosses any margin that `kinks.py` could clear, so these say nothing."""
    return key.step > 1 or key.quantity not in FORWARD or "uncertainty" in key.layer
