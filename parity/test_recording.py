"""The committed recording is current, and a recording stands in for the live reference."""

from dataclasses import replace

import numpy as np
import pytest

from parity.cases.table import CASES
from parity.checks.verdicts import limits_of, relative_error
from parity.recording import COMMITTED, Recording, record
from parity.references.live import LiveReference
from ugpl.errors import UgplError

STALE = "The recording is out of date. Run: make recording"
BLOCK = CASES["layers.Block:train"]


@pytest.fixture(scope="module")
def committed():
    return Recording(COMMITTED)


def plain(plan):
    return [(step.draw, {name: x.tolist() for name, x in step.nudges.items()}) for step in plan]


def test_it_is_small_and_has_every_case(committed):
    assert COMMITTED.stat().st_size < 2_000_000
    assert list(committed.known) == list(CASES), STALE
    assert all(committed.expect(case).values for case in CASES.values())


@pytest.mark.slow
def test_it_is_what_the_reference_computes_today(committed, reference):
    if not isinstance(reference, LiveReference) or reference.precision != "fp64":
        pytest.skip("needs PyTorch as the reference, in fp64")
    for case in CASES.values():
        now, then = reference.expect(case), committed.expect(case)
        assert (list(now.values), plain(now.plan)) == (list(then.values), plain(then.plan)), STALE
        for key, value in then.values.items():
            error = relative_error(now.values[key].sketch, value.sketch, value.norm)
            assert error < 2**-22, f"{case.name}, {key}. {STALE}"  # it is stored in float32


def test_every_limit_is_tight(committed):
    """One ReLU that flipped in the reference would show here. An update's noise is the rounding
    of the weight that it is added to, so its gradient is judged through the optimiser's state."""
    for case in CASES.values():
        for key, (limit, _) in limits_of(case.level, committed.expect(case), "fp32").items():
            assert limit < 1e-3 or key.quantity == "update", (case.name, key)


def test_round_trip(reference, tmp_path):
    record(reference, [BLOCK], tmp_path / "run.npz")
    replayed, expected = Recording(tmp_path / "run.npz").expect(BLOCK), reference.expect(BLOCK)
    assert plain(replayed.plan) == plain(expected.plan)
    for (key, value), original in zip(
        replayed.values.items(), expected.values.items(), strict=True
    ):
        assert key == original[0]
        assert relative_error(original[1].sketch, value.sketch, value.norm) < 2**-22
        np.testing.assert_allclose(value[1:], original[1][1:], rtol=1e-6)


def test_a_recording_of_other_cases_is_refused(committed):
    with pytest.raises(UgplError, match="Record again"):
        committed.expect(replace(BLOCK, arguments=(5, 7, 1)))


@pytest.mark.parametrize("length", [0, 3, 5000])
def test_a_truncated_recording_is_refused(tmp_path, length):
    (tmp_path / "run.npz").write_bytes(COMMITTED.read_bytes()[:length])
    with pytest.raises(UgplError, match="truncated"):
        Recording(tmp_path / "run.npz")
