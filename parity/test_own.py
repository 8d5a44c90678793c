"""The port against the reference, on the checkpoint and the frames of `--weights` and `--data`."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache

import pytest

from parity.cases.faults import FAULTS, planted
from parity.checks.clearance import following
from parity.checks.ranges import dangers
from parity.checks.verdicts import judge
from parity.own.cases import VARIANTS, own_case
from parity.own.faults import CONVERSIONS, converted_wrongly, is_reached, origin_of, reaching
from parity.sides.observing import observe
from ugpl.errors import UgplError


@pytest.fixture(scope="session")
def check(model, reference, report):
    """It runs a side on its own copy of the model, against the reference on the user's."""

    def run(variant, side, ported):
        expectation = reference.expect(case := own_case(model, variant))
        report.ranges |= expectation.ranges
        seen = observe(own_case(ported, variant), side, following(expectation.plan))
        side.backend.release()
        return seen, judge(case, side, seen, expectation)

    return run


def test_own(variant, mode, port, ported, check, report):
    verdict = check(variant, replace(port, compiled=mode == "compiled"), ported)[1]
    if not verdict.checks:
        report.empty_cases += 1
        pytest.skip("this network has no normalisation")
    report.verdicts.append(verdict)
    if verdict.first_divergence:
        pytest.fail(f"First divergence: {verdict.first_divergence}", pytrace=False)


def test_own_ranges(model, reference):
    """This runs where the port is in float16."""
    ranges = (reference.expect(own_case(model, variant)).ranges for variant in VARIANTS)
    assert [danger for each in ranges for danger in dangers(each)] == []


@pytest.fixture(scope="session")
def sound(sound_port, model, reference, check):
    @cache
    def run(variant):
        reference.expect(own_case(model, variant))
        with reaching() as reached:
            seen, verdict = check(variant, sound_port, model)
        return seen, verdict, reached

    return run


@pytest.mark.parametrize("name", [*CONVERSIONS, *FAULTS])
def test_own_fault(name, sound_port, model, check, sound, report):
    """This runs with --all-faults. A fault that changes more than rounding must be caught."""
    fault = FAULTS.get(name)
    try:
        ported = model if fault else converted_wrongly(model, name)
    except UgplError as error:
        pytest.skip(str(error))
    missed, changed = None, False
    for variant in (x for x in VARIANTS if not fault or is_reached(fault, sound(x)[2])):
        with planted(fault, sound_port) if fault else nullcontext(sound_port) as side:
            seen, verdict = check(variant, side, ported)
        right, passed, _ = sound(variant)
        origin = origin_of(seen, right, passed)
        if verdict.first_divergence:
            report.faults.append((name, verdict))
            found = verdict.first_divergence.key
            assert found == origin, f"It starts at {origin}, but was caught at {found}."
            return
        missed = missed or origin
        changed |= any((seen[key] != x).any() for key, x in right.items() if key in seen)
    assert not missed, f"It changes {missed}, but by less than the limit."
    pytest.skip("it changes this model by less than rounding" if changed else "this model lacks it")
