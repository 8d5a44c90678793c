"""The checks can fail: each planted fault is caught, at the right layer."""

from dataclasses import replace
from pathlib import Path

import pytest

from parity.cases.faults import FAULTS, planted
from parity.cases.rows import Steps
from parity.cases.table import CASES
from parity.checks.clearance import following
from parity.checks.verdicts import judge
from parity.sides.observing import observe


@pytest.fixture
def side(sound_port):
    if sound_port.framework != "mindspore":
        pytest.skip("faults are planted in the MindSpore mirror")
    if sound_port.precision != "fp32":
        pytest.skip("the subtle faults are below this precision")
    return sound_port


def verdict_on(case, side, reference):
    expectation = reference.expect(case)
    # A fault that shows in the first step needs no more.
    run = replace(case, steps=case.steps[:1]) if isinstance(case, Steps) else case
    return judge(case, side, observe(run, side, following(expectation.plan)), expectation)


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
@pytest.mark.slow
def test_planted_fault(fault, side, reference, report):
    with planted(fault, side) as faulty:
        verdicts = [verdict_on(CASES[name], faulty, reference) for name in fault.caught]
    found = {x.case: x.first_divergence and str(x.first_divergence.key) for x in verdicts}
    assert found == fault.caught
    report.faults += [(fault.name, verdict) for verdict in verdicts]


def test_compiled_code_is_traced_to_the_next_batch_norm(side, reference):
    with planted(FAULTS["aspp-order"], replace(side, compiled=True)) as faulty:
        verdict = verdict_on(CASES["encoder.ASPP:train"], faulty, reference)
    assert str(verdict.first_divergence.key) == "statistics of project.bn"


def test_the_docs_list_every_fault_with_its_level():
    lines = (Path(__file__).parents[1] / "docs/parity.md").read_text("utf-8").splitlines()
    for fault in FAULTS.values():
        (row,) = (line for line in lines if line.startswith("|") and f"`{fault.name}`" in line)
        assert f"| {CASES[next(iter(fault.caught))].level} |" in row, fault.name
