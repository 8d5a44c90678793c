import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from filelock import FileLock
from safetensors.numpy import save_file

from tests.support import (
    QUICK,
    ROOT,
    contents,
    disc,
    load,
    noise,
    refused,
    results,
    run,
    save,
    save_video,
    train_command,
    unscored,
)
from ugpl.data import flow
from ugpl.data.images import resize
from ugpl.formats import checkpoint
from ugpl.models.initial import moved

NETWORKS = ("pretrain", "labeler", "saliency", "discriminator")


def test_the_run_folder(clips, trained):
    expected = {f"{network}.safetensors" for network in NETWORKS}
    stages = {network: network.replace("discriminator", "saliency") for network in NETWORKS}
    expected |= {f"state/{x}-finished/{k}.optimizer.safetensors" for k, x in stages.items()}
    for folder in ("labels/train-00", "labels/train-01", "maps/val-00"):
        expected |= {f"{folder}/{index:05d}.png" for index in range(7)}
    assert set(results(trained)) == expected
    for path in trained.glob("*/*/*.png"):
        assert (load(path).shape, load(path).dtype) == ((96, 128), np.uint8)
    for given in ("train-00/00000.png", "train-01/00006.png"):
        np.testing.assert_array_equal(
            load(trained / "labels" / given), load(clips / "masks" / given)
        )
    rows = [json.loads(line) for line in (trained / "metrics.jsonl").read_text().splitlines()]
    assert [(x["stage"], x["step"]) for x in rows] == [
        ("pretrain", 2),
        ("labeler", 3),
        ("saliency", 3),
    ]
    scores = json.loads((trained / "scores.json").read_text())
    for name, more in (("maps", []), ("labels", ["--every", 3])):
        assert (
            json.loads(run("evaluate", trained / name, "--truth", clips, "--json", *more)[0])
            == scores[name]
        )


def test_the_preview_shows_a_frame_with_its_flow_map_and_mask(clips, trained):
    frame, following = (load(clips / f"videos/val-00/0000{i}.png") for i in (3, 4))
    expected = [frame, flow.picture(flow.estimate(frame, following, 64))]
    expected += [
        load(folder / "val-00/00003.png", "RGB") for folder in (trained / "maps", clips / "masks")
    ]
    sheet = load(trained / "preview.png")
    assert sheet.shape == (4 * 111, 48 + 147, 3)
    for row, picture in enumerate(expected):
        shown = sheet[111 * row : 111 * row + 108, 48 : 48 + 144]
        assert np.abs(np.int16(shown) - resize(picture, (144, 108))).max() <= 2


def test_withheld_and_validation_masks_never_reach_training(clips, trained, tmp_path):
    data = shutil.copytree(clips, tmp_path / clips.name)
    for path in data.glob("masks/*/*.png"):
        if int(path.stem) % 3 or path.parent.name.startswith("val"):
            save(path, load(path)[::-1, ::-1])
    run(*train_command(data, tmp_path / "run"))
    assert unscored(tmp_path / "run") == unscored(trained)


def test_until_and_going_on(clips, trained, tmp_path):
    run(*train_command(clips, tmp_path, "--until", "labeler"))
    written = {name for name in results(tmp_path) if not name.startswith("state/")}
    assert written == {"pretrain.safetensors", "labeler.safetensors"}
    assert "labeler: finished already" in run(*train_command(clips, tmp_path))[1]
    assert results(tmp_path) == results(trained)
    finished = contents(tmp_path)
    run(*train_command(clips, tmp_path, "--until", "labels"))
    assert contents(tmp_path) == finished


def test_a_runs_config_repeats_it(trained, tmp_path):
    config = tmp_path / "saved on Windows.yaml"
    config.write_bytes(
        b"\xef\xbb\xbf" + (trained / "config.yaml").read_bytes().replace(b"\n", b"\r\n")
    )
    run(
        "train",
        "--config",
        config,
        "--backend",
        "TORCH",
        "--device",
        "CPU",
        "--out",
        tmp_path / "run",
    )
    assert results(tmp_path / "run") == results(trained)


@pytest.mark.parametrize("option", [("--model", "small"), ("--recipe", "released")])
def test_a_runs_config_cannot_pass_for_another_preset(trained, tmp_path, option):
    message = refused("train", "--config", trained / "config.yaml", "--out", tmp_path, *option)
    assert f"is {option[1]}, but" in message


def test_options_override_the_config_file(clips, tmp_path):
    (tmp_path / "a.yaml").write_text(
        "Recipe: Released\nseed: 4\nlabeler:\n  rate: 1e-3\n  batch: 5\n"
    )
    run(
        *train_command(
            clips, tmp_path / "run", "--config", tmp_path / "a.yaml", "--labeler.batch=2"
        )
    )
    config = yaml.safe_load((tmp_path / "run/config.yaml").read_text())
    assert (config["seed"], config["method"]["nesterov"]) == (4, True)
    assert (config["labeler"]["rate"], config["labeler"]["batch"]) == (0.001, 2)


def test_odd_clips_in_two_datasets(tmp_path):
    first, second, out = (tmp_path / name for name in ("first: #1", "2024-10-10 数据", "run"))
    save(first / "videos/lone/a.jpg", noise(30, 50))
    save(first / "masks/lone/a.png", disc(30, 50))
    save_video(first / "videos/bare.mp4", [noise()] * 2)
    save_video(second / "videos/[b]late.mp4", [noise()] * 3)
    save(second / "masks/[b]late/2.png", disc())
    _, err = run("train", "--data", first, second, "--out", out, *QUICK)
    assert "with no masks: bare" in err
    labelled = {"lone/a.png", *(f"[b]late/0000{i}.png" for i in range(3))}
    assert set(contents(out / "labels")) == labelled
    assert set(contents(out / "maps")) == labelled | {"bare/00000.png", "bare/00001.png"}
    assert load(out / "maps/lone/a.png").shape == (50, 30)


def test_imagenet_weights_from_a_file(clips, trained, tmp_path):
    resnet = moved(
        checkpoint.load(trained / "pretrain.safetensors", "pretrain").weights, "trunk.resnet.", ""
    )
    file = tmp_path / "resnet.safetensors"
    save_file({**resnet, "fc.bias": np.zeros(3, np.float32)}, file)
    run(*train_command(clips, tmp_path / "run", "--imagenet", file, "--saliency.rate", 0))
    weights = checkpoint.load(tmp_path / "run/saliency.safetensors", "saliency").weights
    np.testing.assert_array_equal(weights["flow.trunk.resnet.conv1.weight"], resnet["conv1.weight"])
    del resnet["layer2.0.bn1.bias"]
    save_file(resnet, file)
    assert "lacks layer2.0.bn1.bias" in refused(
        *train_command(clips, tmp_path / "b", "--imagenet", file)
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--epochs", "3"], "unrecognized arguments: --epochs"),
        (["--labeler.epoch", "3"], "unrecognized arguments: --labeler.epoch"),
        (["--labeler.steps", "many"], "labeler.steps cannot be 'many'"),
        (["--labeler.rate", "-1"], "labeler.rate"),
        (["--saliency.batch", "1"], "BatchNorm"),
        (["--every", "0"], "every must be"),
        (["--model", "huge"], "full, small, tiny"),
        (["--backend", "jax"], "torch or mindspore"),
        (["--device", "Ascend"], "--backend mindspore"),
        (["--device", f"cuda:{torch.cuda.device_count()}"], "--device cpu"),
        (["--backend", "mindspore", "--device", "tpu"], "Ascend"),
        (["--imagenet", "absent.safetensors"], "absent.safetensors"),
        (["--config", "absent.yaml"], "absent.yaml"),
        (["--config", os.devnull], "must hold"),
    ],
)
def test_a_bad_option_stops_before_any_work(clips, tmp_path, options, cause):
    assert cause in refused(*train_command(clips, tmp_path / "run", *options))
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(shutil.which("npu-smi") is not None, reason="this host has Ascend")
@pytest.mark.slow
def test_the_owners_command_without_ascend(tmp_path):
    script = [sys.executable, ROOT / "ms_impl/train.py", "--device", "Ascend"]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert "CANN" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_an_absent_framework(clips, tmp_path, monkeypatch):
    monkeypatch.setattr("ugpl.backends.opening.find_spec", lambda name: None)
    assert "pip install '.[torch]'" in refused(*train_command(clips, tmp_path))


@pytest.mark.parametrize(("removed", "cause"), [("videos", "no frames"), ("masks", "no masks")])
def test_a_folder_without(clips, tmp_path, removed, cause):
    data = shutil.copytree(clips, tmp_path / "data", ignore=shutil.ignore_patterns(removed))
    assert cause in refused(*train_command(data, tmp_path / "run"))
    assert not (tmp_path / "run").exists()


def test_nothing_is_overwritten(clips, trained, tmp_path):
    data, out = (
        shutil.copytree(clips, tmp_path / "data"),
        shutil.copytree(trained, tmp_path / "run"),
    )
    before = contents(out)
    assert "differs in seed" in refused(*train_command(data, out, "--seed", 1))
    assert "other files" in refused(*train_command(data, data / "masks"))
    with FileLock(out / ".lock"):
        assert "at work" in refused(*train_command(data, out))
    save(data / "masks/train-00/00000.png", disc(128, 96))
    assert "differs in the data (sequence train-00)" in refused(*train_command(data, out))
    assert contents(out) == before


@pytest.mark.parametrize(("mirror", "absent"), [("torch_ref", "mindspore"), ("ms_impl", "torch")])
@pytest.mark.slow
def test_the_script_learns_without_data_or_the_other_framework(tmp_path, mirror, absent):
    (tmp_path / f"{absent}.py").write_text("raise ImportError('hidden for this test')")
    done = subprocess.run(
        [sys.executable, ROOT / mirror / "train.py", "--device", "cpu"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "generated clips" in done.stderr
    (scores,) = (json.loads(path.read_text()) for path in tmp_path.glob("runs/*-tiny/scores.json"))
    assert all(name.startswith("val") for name in scores["maps"]["sequences"])
    assert min(scores["maps"]["s"], scores["labels"]["s"]) >= 0.80
