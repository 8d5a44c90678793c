"""`pytest parity` as its users call it, and the arithmetic that its verdicts rest on."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parity.checks.sketch import BINS, RECORDED_BINS, fold, sketch
from parity.checks.verdicts import relative_error
from tests.support import HIDING, ROOT

WITHOUT_TORCH = HIDING.format("torch") + "import sys, pytest; sys.exit(pytest.main())"


def parity(report, *options, start=("-c", WITHOUT_TORCH)):
    command = [sys.executable, *start, "parity", f"--report={report}", *options]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
def test_a_host_without_pytorch_finds_a_fault_by_the_recording(tmp_path):
    done = parity(tmp_path, "--plant", "cfgmm-softmax-axis", "-k", "test_case and CFGMM and eager")
    assert done.returncode == 1
    assert "cfgmm.CFGMM:paper (eager) first diverges at activation of warp()" in done.stdout
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert (report["result"], report["reference"]["recording"]) == ("failed", "recording.npz")
    assert report["levels"]["layer"]["failed"] == 2  # `warp`'s two fail, and `pixels` passes
    assert report["levels"]["layer"]["runs"] == 3
    assert "activation of warp()" in (tmp_path / "report.html").read_text()
    alone = done.stdout.split("To run one failure alone:")[1].splitlines()[1]
    again = [sys.executable, "-c", WITHOUT_TORCH, *shlex.split(alone)[1:], f"--report={tmp_path}/2"]
    output = subprocess.run(again, cwd=ROOT, capture_output=True, text=True).stdout
    assert "collected 1 item" in output and "first diverges at activation of warp()" in output


@pytest.mark.slow
def test_float16_passes_its_own_limits_and_part_of_a_run_is_no_pass(tmp_path):
    cases = "test_case and (Generator or Convolution) and eager and not full"
    done = parity(tmp_path, "--port-precision", "FP16", "-k", cases)
    assert done.returncode == 0, done.stdout
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert report["result"] == "incomplete"
    assert report["levels"]["layer"]["worst"]["error"] > 1e-4, "it ran in float32"


@pytest.mark.parametrize("option", ["--port-device=Ascend:99", "--reference-device=cuda:99"])
@pytest.mark.slow
def test_an_absent_device_is_a_failure(tmp_path, option):
    done = parity(tmp_path, option, start=("-m", "pytest"))
    assert done.returncode == 1
    assert "skipped" not in done.stdout
    assert option.split("=")[1] in done.stdout


@given(st.integers(1, 5 * BINS), st.integers(0, 99), st.sampled_from(["noise", "shift", "one"]))
def test_sketches_keep_distances(size, seed, kind):
    random = np.random.default_rng(seed)
    tensor = random.normal(size=size)
    change = {
        "noise": random.normal(size=size),
        "shift": np.ones(size),
        "one": np.arange(size) == random.integers(size),
    }[kind] * 1e-5
    distance, found, expected = np.linalg.norm(change), sketch(tensor + change), sketch(tensor)
    assert relative_error(found, expected, distance) == pytest.approx(1, rel=0.03)
    assert 0.4 < relative_error(found, fold(expected, RECORDED_BINS), distance) < 2


@pytest.mark.parametrize("wrong", [np.full((6, 8), np.nan), np.ones((8, 6)), np.ones(3)])
def test_nan_and_other_shapes_are_far_away(wrong):
    assert relative_error(sketch(wrong), sketch(np.ones((6, 8))), 48**0.5) > 0.5
