"""The port against the reference, for every row of `cases.py`."""

from dataclasses import replace

import pytest

from parity.clearance import following
from parity.runs import observe
from parity.verdicts import judge


def test_case(case, mode, port, reference, report):
    side, expectation = replace(port, compiled=mode == "compiled"), reference.expect(case)
    verdict = judge(case, side, observe(case, side, following(expectation.plan)), expectation)
    report.verdicts.append(verdict)
    if case.level in ("step", "full"):
        side.backend.release()
    if verdict.first_divergence:
        pytest.fail(f"First divergence: {verdict.first_divergence}", pytrace=False)
