"""Prediction in onnxruntime and in int8, and the shortcuts that must not change a map."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

import ugpl
from benchmarks.footage import lively
from parity.draws import draw_weights
from tests.support import ROOT, load, noise, refused, relative_l2, run, save_video
from torch_ref.backend import Backend, build
from torch_ref.export import DEPLOYED
from ugpl import checkpoint
from ugpl.config import tiny
from ugpl.data.clips import Clip
from ugpl.inference.prediction import network_inputs
from ugpl.onnx_engine import int8, winograd
from ugpl.onnx_engine.session import Session
from ugpl.threads import ahead
from ugpl.training.trial import random_batch


def predict(clips, weights, out, *more):
    return "predict", clips / "videos/val-00", "--weights", weights, "--out", out, *more


def maps(folder):
    return np.array([load(x) for x in sorted(folder.glob("*/*.png"))], np.int16)


@pytest.fixture(scope="module")
def weights(clips, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "saliency.safetensors"
    lively(Backend("cpu"), "tiny", next(ugpl.read_frames(clips / "videos/val-00"))).save(path)
    run("export", path, path.with_suffix(".ONNX"))
    return path


@pytest.fixture(scope="module")
def exact(clips, weights, tmp_path_factory):
    out = tmp_path_factory.mktemp("exact")
    assert "Using torch" in run(*predict(clips, weights, out, "--backend", "torch"))[1]
    assert np.ptp(maps(out)) > 15
    return maps(out)


def test_a_cpu_takes_onnxruntime_by_default(clips, weights, exact, tmp_path):
    assert (
        "Using onnx on cpu, in fp32"
        in run(*predict(clips, weights, tmp_path, "--device", "CPU"))[1]
    )
    assert np.abs(maps(tmp_path) - exact).max() <= 1
    frames = ugpl.read_frames(clips / "videos/val-00")
    np.testing.assert_array_equal(
        ugpl.load(weights.with_suffix(".ONNX")).predict(frames), maps(tmp_path)
    )


def test_without_onnxruntime_it_says_that_it_takes_pytorch(clips, weights, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "[onnx]" in refused(*predict(clips, weights, tmp_path, "--backend", "onnx"))
    assert "Using torch" in run(*predict(clips, weights, tmp_path))[1]


def test_an_exported_file_needs_no_framework_and_reports_to_no_one(clips, weights, exact, tmp_path):
    script = """
import os, sys
def watch(event, details):
    if event == "import" and details[0].startswith("onnxruntime"):
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(watch)
sys.modules.update(torch=None, mindspore=None)  # as if they were not installed
from ugpl.cli import main
sys.exit(main())
"""
    environment = {key: x for key, x in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    arguments = predict(clips, weights.with_suffix(".ONNX"), tmp_path, "--precision", "INT8")
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "grey levels from float32's" in done.stderr
    assert 0 < np.abs(maps(tmp_path) - exact).mean() < 3


def test_int8_says_when_it_is_no_faster(clips, weights, tmp_path, monkeypatch):
    for gain, said in ((0, False), (1e9, True)):
        monkeypatch.setattr(int8, "LEAST_GAIN", gain)
        _, log = run(*predict(clips, weights, tmp_path / str(said), "--precision", "int8"))
        assert ("no faster" in log) == said


def test_a_calibration_that_ruins_the_maps_is_refused(clips, weights, tmp_path):
    """A channel that nothing reads takes up the whole range of its layer."""
    saved = checkpoint.load(weights, "saliency")
    saved.weights["head.blocks.1.bn.bias"][0] = 1e4
    saved.weights["head.blocks.2.conv.weight"][:, 0] = 0
    saved.save(tmp_path / "lopsided.safetensors")
    command = predict(
        clips, tmp_path / "lopsided.safetensors", tmp_path / "out", "--precision", "int8"
    )
    assert "ruins" in refused(*command)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("lengths", [(1,), (2, 1), (40, 3, 30)])
def test_int8_is_calibrated_on_true_inputs_from_all_the_footage(tmp_path, lengths):
    clips = [
        Clip(
            str(i),
            save_video(tmp_path / f"{i}.mp4", [noise(seed=100 * i + x) for x in range(n)]),
            length=n,
        )
        for i, n in enumerate(lengths)
    ]
    every = [np.stack(x).tobytes() for clip in clips for _, x in network_inputs(clip, 32)]
    places = [every.index(np.stack(x).tobytes()) for _, x in int8._spread_over(clips, 32)]
    assert len(places) <= int8.SAMPLES
    assert np.diff([-1, *places, len(every)]).max() <= 2 + len(every) / int8.SAMPLES


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (("--backend", "mindspore"), "--backend onnx, not mindspore"),
        (("--device", "cuda"), "--device cpu"),
        (("--precision", "fp16"), "fp32 or int8"),
    ],
)
def test_what_onnxruntime_cannot_do_is_refused(clips, weights, tmp_path, more, cause):
    assert cause in refused(*predict(clips, weights.with_suffix(".ONNX"), tmp_path, *more))


def test_other_onnx_files_are_refused(clips, trained, weights, tmp_path):
    file, whole = tmp_path / "file.onnx", weights.with_suffix(".ONNX").read_bytes()
    run("export", trained / "labeler.safetensors", file)
    assert "holds the labeler" in refused(*predict(clips, file, tmp_path))
    for content, cause in ((whole[:5000], "truncated"), (b"", "ugpl export")):
        file.write_bytes(content)
        assert cause in refused(*predict(clips, file, tmp_path))


@settings(max_examples=12)
@given(st.integers(1, 19), st.integers(1, 19), st.integers(1, 2))
def test_winograd_gives_the_convolution(height, width, dilation):
    random = np.random.default_rng(0)
    x, kernel, bias = (
        random.normal(size=n).astype("f4") for n in ((1, 5, height, width), (7, 5, 3, 3), 7)
    )
    options = {"dilations": [dilation] * 2, "pads": [dilation] * 4, "strides": [1, 1]}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "kernel", "bias"], ["y"], **options)],
        "one",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(kernel, "kernel"), numpy_helper.from_array(bias, "bias")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    expected = Session(model.SerializeToString()).run({"x": x})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(winograd, "LEAST_WIDTH", 1)
        patch.setattr(winograd, "LEAST_PIXELS", 1)
        winograd.rewrite(model)
    assert "Conv" not in {node.op_type for node in model.graph.node}
    assert relative_l2(Session(model.SerializeToString()).run({"x": x}), expected) < 1e-5


def test_winograd_in_a_whole_network(clips, weights, exact, tmp_path, monkeypatch):
    monkeypatch.setattr(winograd, "LEAST_WIDTH", 1)
    monkeypatch.setattr(winograd, "LEAST_PIXELS", 1)
    run(*predict(clips, weights.with_suffix(".ONNX"), tmp_path))
    assert np.abs(maps(tmp_path) - exact).max() <= 1


@pytest.mark.parametrize(
    ("role", "recipe"), [("saliency", "paper"), ("labeler", "released"), ("refiner", "guided")]
)
def test_folding_batch_norm_changes_nothing(role, recipe):
    backend, config = Backend("cpu"), tiny(recipe)
    name = "saliency" if role == "saliency" else "labeler"
    described = name, replace(config.architecture, bottleneck=role == "labeler"), config.method
    plain, lean, drawn = (
        build(*described),
        build(*described),
        draw_weights(backend.shapes(*described)),
    )
    backend.prepare(plain, drawn, training=False)
    backend.prepare_folded(lean, drawn)
    batch = random_batch(config, name, "guided" if role == "refiner" else "video")
    inputs = list(batch.values())[: 3 if role == "labeler" else 2]
    expected, found = (backend.on_arrays(DEPLOYED[role](x))(*inputs) for x in (plain, lean))
    assert not any("running" in key for key in lean.state_dict())
    assert np.abs(found - expected).max() < 1e-3 * np.ptp(expected)


def test_work_ahead_is_bounded_and_hands_on_errors():
    taken = []

    def items():
        for number in range(20):
            taken.append(number)
            yield number or None
        raise KeyError("the end")

    stream = ahead(items(), 3)
    for number in range(20):
        assert next(stream) == (number or None)
        assert len(taken) <= number + 4
    with pytest.raises(KeyError, match="the end"):
        next(stream)
