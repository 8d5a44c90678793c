"""Two faults lie in a checkpoint's conversion, and only a trained one shows them.

This module also tells which of the other faults a model can feel, and where.
"""

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import FrameType

import numpy as np

from parity.cases.faults import MIRROR, Fault
from parity.checks.observations import Key, Observations
from parity.checks.verdicts import HEADROOM, Verdict, relative_error
from parity.own.model import Model
from ugpl.errors import UgplError
from ugpl.formats.tensors import Weights

STALENESS = 0.02
Reached = set[tuple[Path, int]]  # the file and the first line of each function that ran


def _transposed(weights: Weights) -> Weights:
    """Swap the last two axes of a tensor whose shape hides that."""
    square = sorted(k for k, x in weights.items() if x.ndim > 1 and x.shape[-1] == x.shape[-2] > 1)
    name = square[len(square) // 2]
    return {name: weights[name].swapaxes(-1, -2).copy()}


def _stale(weights: Weights) -> Weights:
    """One BatchNorm's statistics are a little of the way back to where they started."""
    if not (means := sorted(name for name in weights if name.endswith("running_mean"))):
        return {}
    mean = means[len(means) // 2]
    variance, kept = mean.replace("running_mean", "running_var"), np.float32(1 - STALENESS)
    return {mean: kept * weights[mean], variance: kept * weights[variance] + (1 - kept)}


# Each returns the tensors that it changes.
CONVERSIONS: dict[str, Callable[[Weights], Weights]] = {
    "transposed-tensor": _transposed,
    "stale-statistics": _stale,
}


def converted_wrongly(model: Model, fault: str) -> Model:
    own = model.checkpoint
    if not (changed := CONVERSIONS[fault](own.weights)):
        raise UgplError(f"A {own.kind} network has no place for {fault}. Plant another fault.")
    return replace(model, checkpoint=replace(own, weights=own.weights | changed))


@contextmanager
def reaching() -> Iterator[Reached]:
    """When the block ends, the set has the functions that ran in it."""
    reached: Reached = set()
    codes, earlier = set(), sys.gettrace()

    def note(frame: FrameType, event: str, _: object) -> None:
        codes.add(frame.f_code)

    sys.settrace(note)
    try:
        yield reached
    finally:
        sys.settrace(earlier)
    reached |= {(Path(x.co_filename), x.co_firstlineno) for x in codes if x.co_name.islower()}


def is_reached(fault: Fault, reached: Reached) -> bool:
    """A fault in a function counts if that ran, and one in a constant if any in its file did."""
    source = (path := MIRROR / f"{fault.file}.py").read_text(encoding="utf-8")
    line = source[: source.index(fault.right)].count("\n") + 1
    functions = [x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.FunctionDef)]
    around = [x for x in functions if x.lineno <= line <= (x.end_lineno or 0)]
    return any((path, x.lineno) in reached for x in around or functions)


def origin_of(faulty: Observations, sound: Observations, verdict: Verdict) -> Key | None:
    """Return the first quantity that a fault moves by more than rounding could.

    The verdict is the sound port's. Two roundings of one sum differ by up to both of their errors.
    """
    for key, error, limit, _ in verdict.checks:
        if key not in faulty:
            return key
        effect = relative_error(faulty[key], sound[key], float(np.linalg.norm(sound[key])))
        if effect > min(2 * max(error, limit / HEADROOM), limit - error):
            return key
    return None
