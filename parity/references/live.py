"""The live reference runs the PyTorch mirror now, to learn what each case should give."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from parity.cases.rows import Case
from parity.checks.clearance import following
from parity.checks.verdicts import Expectation, Expected, relative_error
from parity.sides.runs import observe
from parity.sides.side import open_side

PRECISIONS = ("fp64", "fp32")


class Reference(Protocol):
    description: dict[str, str]

    def expect(self, case: Case) -> Expectation: ...


class LiveReference:
    """It runs each case in float64 and in float32. `precision` says which of them is expected."""

    def __init__(self, device: str = "cpu", precision: str = "fp64") -> None:
        self.side, self.precision = open_side("torch", device), precision
        self.description = self.side.describe() | {"precision": precision}
        self.known: dict[str, Expectation] = {}

    def expect(self, case: Case) -> Expectation:
        if case.name not in self.known:
            self.known[case.name] = self._run(case)
        return self.known[case.name]

    def _run(self, case: Case) -> Expectation:
        from parity.references.kinks import (
            Scout,  # needs PyTorch, which a host that replays may lack
        )

        scout = Scout()
        exact = observe(case, replace(self.side, precision="fp64"), scout)
        single = observe(case, self.side, following(scout.plan))
        values = {}
        for key, sketch in exact.items():
            norm = float(np.linalg.norm(sketch))
            noise = relative_error(single[key], sketch, norm)
            values[key] = Expected(sketch if self.precision == "fp64" else single[key], norm, noise)
        return Expectation(values, scout.plan)
