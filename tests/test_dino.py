"""`dino` trains, predicts, converts and exports, here on a small trunk of random weights."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

import ugpl
from tests.little import SETTINGS, save_trunk
from tests.support import QUICK, contents, load, refused, results, rows, run, save
from ugpl.formats import checkpoint
from ugpl.inference import exports
from ugpl.training.settings import make_config


@pytest.fixture(scope="module")
def command(clips, trunk):
    sizes = [x for name, value in SETTINGS.items() for x in (f"--{name}", value)]
    data = "--data", clips, "--stills", clips / "stills", "--every", 3, "--imagenet", "null"
    return (
        "train",
        *data,
        *QUICK,
        "--model",
        "dino",
        "--trunk",
        trunk,
        "--precision",
        "fp32",
        *sizes,
    )


@pytest.fixture(scope="module")
def finished(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("dino") / "run"
    run(*command, "--out", out, "--saliency.steps", 30)
    return out


@pytest.fixture(scope="module")
def weights(finished):
    return finished / "saliency.safetensors"


@pytest.fixture(scope="module")
def frames(clips):
    return list(ugpl.read_frames(min((clips / "videos").iterdir())))


def test_four_stages_leave_the_head_alone_and_no_features(finished, weights, trunk):
    assert {row["stage"] for row in rows(finished)} == {"pretrain", "labeler", "saliency"}
    assert list(finished.glob("labels/*/*.png")) and list(finished.glob("maps/*/*.png"))
    assert not list(finished.rglob("*.view-*"))
    assert not [name for name in load_file(weights) if "patch" in name or "trunk" in name]
    assert str(trunk.parent).encode() not in weights.read_bytes()


def test_the_stated_disk_is_what_the_features_take(command, tmp_path, monkeypatch):
    monkeypatch.setattr("ugpl.training.stages.clear_features", lambda run: None)
    monkeypatch.setattr("ugpl.training.features.GB", 1e3)
    _, err = run(*command, "--out", tmp_path, "--cache-limit", 1e6)
    taken = sum(np.load(x).nbytes for x in tmp_path.rglob("*.view-*.npy"))
    assert f"features take {taken / 1e3:.1f} GB" in err


def test_features_past_the_limit_or_the_disk_are_refused_at_once(command, tmp_path, monkeypatch):
    assert "Raise --cache-limit" in refused(
        *command, "--out", tmp_path / "a", "--cache-limit", 1e-4
    )
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr("shutil.disk_usage", lambda _: usage._replace(free=1000))
    assert "GB are free" in refused(*command, "--out", tmp_path / "a")
    assert not list(tmp_path.iterdir())


def test_a_run_in_parts_is_the_run_in_one(command, finished, tmp_path):
    for until in ("pretrain", "labels", "saliency"):
        run(*command, "--out", tmp_path, "--saliency.steps", 30, "--until", until)
    assert results(tmp_path) == results(finished)


@pytest.mark.slow
def test_mindspore_trains_the_same_run(command, tmp_path):
    for name in ("torch", "mindspore"):
        more = "--backend", name, "--recipe", "guided", "--method.label_weight", "agreement"
        run(*command, "--out", tmp_path / name, *more)
    for ours, theirs in zip(rows(tmp_path / "mindspore"), rows(tmp_path / "torch"), strict=True):
        assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-3)


def test_it_trains_without_stills_or_pseudo_labels(command, tmp_path):
    position = command.index("--stills")
    run(*command[:position], *command[position + 2 :], "--out", tmp_path, "--pseudo-share", 0)
    assert {row["stage"] for row in rows(tmp_path)} == {"saliency"}


@pytest.mark.parametrize("fast", [False, True])
def test_every_engine_gives_the_same_maps(weights, trunk, frames, fast):
    torch, *others = (
        ugpl.load(weights, name, "cpu", "fp32", trunk=trunk, fast=fast).predict(frames).astype(int)
        for name in ("torch", "mindspore", "onnx")
    )
    assert np.ptp(torch) > 50
    assert max(np.abs(x - torch).max() for x in others) <= 1


def test_int8_needs_no_footage_to_calibrate_on(weights, trunk, frames):
    exact, rough = (
        ugpl.load(weights, precision=x, trunk=trunk).predict(frames) for x in ("fp32", "int8")
    )
    assert 0 < np.abs(rough.astype(int) - exact).mean() < 2


def test_conversions_and_exports_give_the_same_maps(weights, trunk, frames, tmp_path):
    expected = ugpl.load(weights, precision="fp32", trunk=trunk).predict(frames)
    run("convert", weights, tmp_path / "a.ckpt")
    run("convert", tmp_path / "a.ckpt", tmp_path / "a.pth")
    for suffix in (".onnx", ".mindir"):
        run("export", tmp_path / "a.pth", tmp_path / f"a{suffix}", "--trunk", trunk)
    for name, more in (("a.pth", {"trunk": trunk}), ("a.onnx", {})):
        found = ugpl.load(tmp_path / name, precision="fp32", **more).predict(frames)
        assert np.array_equal(found, expected)


def test_the_trunk_must_be_the_one_that_it_learnt_on(
    weights, command, clips, tmp_path, monkeypatch
):
    monkeypatch.setenv("UGPL_CACHE", str(tmp_path / "cache"))
    other, predict = (
        save_trunk(tmp_path / "other.safetensors", 1),
        ("predict", clips, "--weights", weights),
    )
    assert "Give that file with --trunk" in refused(*predict, "--out", tmp_path / "a")
    assert "is not the trunk" in refused(*predict, "--out", tmp_path / "a", "--trunk", other)
    assert "another trunk" in refused(
        *command, "--out", tmp_path / "a", "--trunk", other, "--init", weights
    )
    wrong = "--architecture.trunk_depth", 6
    assert "trunk_depth 6, does not fit" in refused(*command, "--out", tmp_path / "a", *wrong)
    assert not (tmp_path / "a").exists()


def test_a_known_trunk_sets_its_own_size():
    assert (
        make_config({"trunk": "facebook/dinov2-base"}, model="dino").architecture.trunk_width == 768
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--architecture.trunk_size", 100), "multiple of 14"),
        (("--method.glance_every", 0), "at least 1"),
        (("--trunk", "null"), "needs a trunk"),
        (("--model", "small"), "is a setting of --model dino"),
        (("--flow", "flow"), "computes its own motion"),
        (("--method.flow_weight", 1), "reads method.flow_weight"),
    ],
)
def test_bad_settings_are_refused(command, tmp_path, options, message):
    assert message in refused(*command, "--out", tmp_path / "run", *options)


def test_options_for_dino_are_refused_for_other_networks(trained, clips, trunk, tmp_path):
    predict = "predict", clips, "--weights", trained / "saliency.safetensors", "--out", tmp_path
    assert "Drop --fast" in refused(*predict, "--fast")
    assert "Drop --trunk" in refused(*predict, "--trunk", trunk)


def test_fast_maps_are_never_mixed_with_others(weights, trunk, clips, tmp_path):
    for first, second in (([], ["--fast"]), (["--fast"], [])):
        predict = "predict", clips, "--weights", weights, "--trunk", trunk
        run(*predict, "--out", tmp_path / str(len(first)), *first)
        assert "--fast" in refused(*predict, "--out", tmp_path / str(len(first)), *second)


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (500, 40), (300, 400)])
def test_pictures_of_any_shape(weights, trunk, tmp_path, size):
    picture = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    assert ugpl.load(weights, trunk=trunk).predict([picture] * 3).shape == (3, *size)
    run(
        "predict",
        save(tmp_path / "a.png", picture),
        "--weights",
        weights,
        "--trunk",
        trunk,
        "--out",
        tmp_path / "maps",
    )
    assert load(tmp_path / "maps/a/00000.png").shape == size


def test_a_stream_holds_few_frames(weights, trunk, frames):
    taken = []
    endless = (taken.append(i) or frames[0] for i in range(10**6))
    maps = ugpl.load(weights, trunk=trunk).stream(endless)
    for _ in range(200):
        next(maps)
    assert len(taken) < 260


class TestKeptExports:
    @pytest.fixture(autouse=True)
    def cache(self, tmp_path, monkeypatch):
        monkeypatch.setenv("UGPL_CACHE", str(tmp_path / "cache"))
        return tmp_path / "cache"

    def test_a_second_call_exports_nothing(self, weights, trunk, frames, monkeypatch):
        first = ugpl.load(weights, trunk=trunk).predict(frames)
        monkeypatch.setattr("torch.onnx.export", None)
        assert np.array_equal(ugpl.load(weights, trunk=trunk).predict(frames), first)

    def test_changed_weights_are_exported_again(self, weights, trunk, frames, tmp_path):
        file = shutil.copy(weights, tmp_path / "a.safetensors")
        assert ugpl.load(file, trunk=trunk).predict(frames).min() < 255
        changed = checkpoint.load(file, "saliency")
        changed.weights["decoder.coarse.bias"] = np.float32([100])
        changed.save(file)
        assert ugpl.load(file, trunk=trunk).predict(frames).min() == 255

    def test_only_its_own_old_files_are_removed(self, weights, trunk, cache, monkeypatch):
        monkeypatch.setattr(exports, "MOST_BYTES", 1)
        ugpl.load(weights, trunk=trunk)
        (cache / "mine.onnx").write_text("mine")
        (old,) = contents(cache).keys() - {"mine.onnx"}
        ugpl.load(weights, trunk=trunk, fast=True)
        assert len(left := contents(cache)) == 2 and "mine.onnx" in left and old not in left

    def test_a_cache_that_cannot_be_written_is_named(self, weights, trunk, clips, cache, tmp_path):
        cache.write_text("a file")
        _, err = run(
            "predict", clips, "--weights", weights, "--trunk", trunk, "--out", tmp_path / "maps"
        )
        assert "cannot be kept" in err and list(tmp_path.glob("maps/*/*.png"))
