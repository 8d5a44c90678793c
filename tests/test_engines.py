"""Prediction in onnxruntime and in int8, and the shortcuts that must not change a map."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import ugpl
from benchmarks.footage import lively
from parity.cases.draws import draw_weights
from tests.support import ROOT, load, noise, refused, run, save_video
from torch_ref.backend import Backend
from ugpl.backends.predictor import on_arrays, predictors_of
from ugpl.backends.trial import random_sample
from ugpl.data.clips import Clip
from ugpl.formats import checkpoint
from ugpl.inference.onnx import int8
from ugpl.models.registry import checkpoint_of, preset, stage_spec
from ugpl.models.task import stacked
from ugpl.models.two_stream.task import TwoStreamTask
from ugpl.system.threads import ahead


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
    task = TwoStreamTask(preset("tiny"))
    every = [np.stack([*x.values()]).tobytes() for clip in clips for _, x in task.inputs(clip)]
    chosen = int8._spread_over(clips, task)
    places = [every.index(np.stack([*x.values()]).tobytes()) for _, x in chosen]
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


@pytest.mark.parametrize(
    ("stage", "recipe"), [("saliency", "paper"), ("labeler", "released"), ("labeler", "guided")]
)
def test_folding_batch_norm_changes_nothing(stage, recipe, monkeypatch):
    backend, config = Backend("cpu"), preset("tiny", recipe)
    config = replace(
        config, architecture=replace(config.architecture, bottleneck=recipe != "paper")
    )
    spec = stage_spec(config, stage)
    weights = draw_weights(backend.outline(spec, config).shapes)
    inputs = stacked(
        [
            random_sample(spec.entries["predict"], 64, seed, preset("tiny").architecture)
            for seed in range(4)
        ]
    )
    plain = backend.prepare(backend.build(spec, config), weights, training=False)
    expected = on_arrays(backend, plain.predict)(*inputs.values())
    monkeypatch.delattr("torch.nn.functional.batch_norm")  # so that one which is left would show
    found = predictors_of(backend, checkpoint_of(spec, config, weights))("predict")(**inputs)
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
