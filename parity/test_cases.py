"""The port against the reference, for every row of `cases/table.py`."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from parity.cases.rows import Function, Module
from parity.checks.clearance import following
from parity.checks.verdicts import judge
from parity.sides.observing import observe


def test_case(case, mode, port, reference, report):
    side, expectation = replace(port, compiled=mode == "compiled"), reference.expect(case)
    # The other cases compile the very graphs that users run: steps, optimisers and predictors.
    for_ascend = (
        side.framework == "mindspore" and side.compiled and not isinstance(case, Function | Module)
    )
    if for_ascend:
        from parity.checks.ascend_operators import compiled_nodes, objections
    with compiled_nodes() if for_ascend else nullcontext() as nodes:
        seen = observe(case, side, following(expectation.plan))
    verdict = judge(case, side, seen, expectation)
    report.verdicts.append(verdict)
    if case.level in ("step", "full"):
        side.backend.release()
    if verdict.first_divergence:
        pytest.fail(f"First divergence: {verdict.first_divergence}", pytrace=False)
    if for_ascend:
        assert nodes, "no compiled graph was found"
        assert objections(nodes) == []
