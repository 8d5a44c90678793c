"""Parity on a user's own checkpoint and frames."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode

from parity.checks.clearance import following
from parity.checks.ranges import Range, dangers
from parity.checks.verdicts import judge, limits_of
from parity.own.cases import VARIANTS, own_case
from parity.own.loading import load_model
from parity.recording import Recording, record
from parity.references.live import LiveReference
from parity.sides.fading import BAND
from parity.sides.observing import observe
from parity.sides.side import open_side
from tests.little import SETTINGS
from tests.support import ROOT, box, painted, save_video
from torch_ref.networks.cfgmm import warp
from torch_ref.networks.layers import MaxPool
from ugpl.formats import checkpoint
from ugpl.models.initial import initial_weights
from ugpl.models.registry import SPECS, checkpoint_of
from ugpl.training.settings import make_config


def with_tensor(file, network, name, change, to):
    saved = checkpoint.load(file, network)
    replace(saved, weights=saved.weights | {name: change(saved.weights[name]).copy()}).save(to)
    return to


def parity(report, *options):
    command = [sys.executable, "-m", "pytest", "parity", f"--report={report}", *map(str, options)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", SPECS)
def test_every_network_passes_from_a_recording(kind, clips, trunk, tmp_path):
    spec, live = SPECS[kind], LiveReference()
    config = make_config(SETTINGS, model="dino") if spec.whole else make_config({}, model="tiny")
    if kind == "matching":  # which has still steps, and a threshold that moves
        config = make_config({}, model="tiny", recipe="released")
    shapes = live.side.backend.outline(spec, config).shapes
    weights = initial_weights(replace(spec, draw=None), shapes, 0, {})
    checkpoint_of(spec, config, weights).save(file := tmp_path / "model.safetensors")
    model = load_model(file, clips, str(trunk) if spec.whole else None, live.side.backend)
    record(live, [own_case(model, x) for x in VARIANTS], tmp_path / "own.npz", model)
    with np.load(tmp_path / "own.npz") as stored:
        assert not any(b"pytest-" in stored[x].tobytes() for x in ("index", "model")), "a path"
    replayed, port = Recording(tmp_path / "own.npz"), open_side("mindspore", "cpu")
    for case in (own_case(replayed.model, x) for x in VARIANTS):
        expected = replayed.expect(case)
        verdict = judge(case, port, observe(case, port, following(expected.plan)), expected)
        assert not verdict.first_divergence
        assert verdict.checks or (kind, case.variant) == ("discriminator", "norms")
    limits = limits_of("own", expected, "fp32").items()
    assert np.median([x for key, (x, _) in limits if key.quantity in ("momentum", "mean")]) < 1e-3


@pytest.mark.slow
def test_a_transposed_tensor_is_located_on_footage_without_masks(trained, tmp_path):
    video = save_video(tmp_path / "a.mp4", [painted(box(i)) for i in range(5)])
    file, name = trained / "labeler.safetensors", "cfgmm.project.weight"
    wrong = with_tensor(file, "labeler", name, np.transpose, tmp_path / "wrong.safetensors")
    given = "--weights", file, "--data", video, f"--port-weights={wrong}"
    done = parity(tmp_path / "report", *given, "-k", "eval")
    assert done.returncode == 1
    assert "matching:eval (eager) first diverges at activation of cfgmm.project:" in done.stdout
    assert "safe for this model" in done.stdout


@pytest.mark.slow
def test_faults_are_planted_in_a_model_where_it_has_them(clips, trained, tmp_path):
    given = f"--weights={trained / 'pretrain.safetensors'}", f"--data={clips}", "--all-faults"
    done = parity(tmp_path, *given, "-k", "aspp-order or nesterov or gelu or weight-decay")
    assert "2 passed, 2 skipped" in done.stdout, done.stdout
    found = json.loads((tmp_path / "report.json").read_bytes())["planted_faults"]
    assert [x["where"] for x in found] == [
        "activation of trunk.aspp.project.conv",
        "step 1, momentum of pretrain.head.blocks.0.bn",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--weights=shipped"], "go together"),
        (["--plant", "stale-statistics"], "need --weights"),
        (["--weights=absent.safetensors", "--data=."], "is not a file"),
    ],
)
@pytest.mark.slow
def test_options_that_do_not_fit_are_refused(tmp_path, options, message):
    done = parity(tmp_path, *options)
    assert done.returncode == 1 and message in done.stdout


@pytest.mark.parametrize(("factor", "danger"), [(1e8, "would overflow"), (1e-6, "would vanish")])
def test_a_layer_that_float16_cannot_hold_is_named(clips, trained, tmp_path, factor, danger):
    file, live = trained / "pretrain.safetensors", LiveReference()
    file = with_tensor(
        file,
        "pretrain",
        "head.logit.weight",
        lambda x: x * np.float32(factor),
        tmp_path / "a.safetensors",
    )
    model = load_model(file, clips, None, live.side.backend)
    found = dangers(live.expect(own_case(model, "eval")).ranges)
    assert any(f"head.logit {danger}" in x for x in found[:2]), found


def test_float16_gets_room_only_where_pytorch_needs_it(clips, trained):
    live = LiveReference()
    model = load_model(trained / "pretrain.safetensors", clips, None, live.side.backend)
    expected = live.expect(own_case(model, "eval"))
    roughs = [x.rough for key, x in expected.values.items() if "conv" in key.layer]
    assert min(roughs) > 1e-5 and max(roughs) < 1e-2
    key, value = next(iter(expected.values.items()))
    magnified = replace(expected, values=expected.values | {key: value._replace(rough=0.01)})
    assert limits_of("own", magnified, "fp32") == limits_of("own", expected, "fp32")
    assert limits_of("own", expected, "fp16")[key][0] == 2**-7
    assert limits_of("own", magnified, "fp16")[key][0] == pytest.approx(0.04)


@given(st.floats(-12, 12))
def test_a_range_is_safe_only_if_float16_keeps_the_values(exponent):
    values = np.linspace(-1, 1, 101) * 10**exponent
    with np.errstate(over="ignore"):
        error = np.linalg.norm(values.astype(np.float16) - values) / np.linalg.norm(values)
    assert Range.of(values).danger or error < 0.01
    assert not (Range.of(values).danger and -2 < exponent < 4)


@pytest.mark.parametrize("is_pool", [False, True])
def test_fading_keeps_values_and_makes_gradients_continuous(is_pool):
    sharp = MaxPool() if is_pool else torch.nn.ReLU()
    soft = open_side("torch", "cpu").faded_layer(sharp, is_pool)

    def gradient(layer, gap):
        x = torch.tensor([[[[0.5 * is_pool + gap, 0.5]]]], dtype=torch.float64, requires_grad=True)
        assert torch.equal(layer(x), sharp(x))
        return torch.autograd.grad(layer(x).sum(), x)[0]

    assert (gradient(sharp, 1e-9) - gradient(sharp, -1e-9)).abs().max() == 1
    assert (gradient(soft, 1e-9) - gradient(soft, -1e-9)).abs().max() < 1e-5
    assert torch.equal(gradient(soft, 2 * BAND), gradient(sharp, 2 * BAND))


def test_cfgmm_survives_a_chip_that_multiplies_in_float16():
    class Lowered(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            return result.half().float() if function.__name__.strip("_") == "matmul" else result

    features = 30 * torch.randn(1, 9, 256, generator=torch.Generator().manual_seed(0))
    assert (features @ features.mT).max() > 65504
    with Lowered():
        found = warp(features, features, features)
    torch.testing.assert_close(found, features.half().float(), rtol=0, atol=0)
    small = features / 100
    assert torch.equal(warp(small, small, small), (small @ small.mT).softmax(-1) @ small)
