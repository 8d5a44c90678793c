"""The live reference runs the PyTorch mirror now, to learn what each case should give."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from parity.cases.rows import Case
from parity.checks.clearance import following
from parity.checks.observations import Observations
from parity.checks.verdicts import Expectation, Expected, relative_error
from parity.own.cases import Own
from parity.sides.observing import observe
from parity.sides.side import open_side
from ugpl.models.registry import checkpoint_spec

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
        # These need PyTorch, which a host that replays may lack.
        from parity.references.kinks import Scout
        from parity.references.ranging import Ranging
        from parity.references.rounding import Rounding
        from parity.references.threshold import ThresholdScout

        scout: Scout | ThresholdScout
        wide, ranging = replace(self.side, precision="fp64"), Ranging()
        if isinstance(case, Own):
            settings = checkpoint_spec(case.model.checkpoint).settings
            scout = ThresholdScout("uncertainty_threshold" in settings)
            exact = observe(case, wide, scout, ranging)
            wide.backend.release()
        else:
            exact = observe(case, wide, scout := Scout())
        single = observe(case, self.side, following(scout.plan))
        rough = Observations()
        if isinstance(case, Own) and case.level == "own":
            first = replace(case, model=replace(case.model, batches=case.model.batches[:1]))
            self.side.backend.release()
            with Rounding():
                rough = observe(first, self.side, following(scout.plan))
            self.side.backend.release()
        values = {}
        for key, sketch in exact.items():
            norm = float(np.linalg.norm(sketch))
            noise = relative_error(single[key], sketch, norm)
            in_half = relative_error(rough[key], sketch, norm) if key in rough else 0.0
            expected = sketch if self.precision == "fp64" else single[key]
            # A layer that overflows gets no room from that.
            values[key] = Expected(expected, norm, noise, in_half if math.isfinite(in_half) else 0)
        return Expectation(values, scout.plan, ranging.ranges)
