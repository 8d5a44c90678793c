"""Fine-tuning, extending a run, validation during training, and what a checkpoint records."""

import json
import shutil

import numpy as np
import pytest
import yaml

from tests.support import QUICK, contents, disc, refused, rows, run, save, train_command
from ugpl.formats import checkpoint
from ugpl.formats.tensors import read_safetensors
from ugpl.models.registry import preset
from ugpl.training import loop

PLACE = "--backend", "torch", "--device", "cpu"


def settings(folder):
    return yaml.safe_load((folder / "config.yaml").read_text())


def history(folder, network="saliency"):
    return json.loads(run("inspect", folder / f"{network}.safetensors", "--json")[0])["history"]


def same_tensors(one, other, network="saliency"):
    first, second = (read_safetensors(x / f"{network}.safetensors")[0] for x in (one, other))
    return all(np.array_equal(x, second[name]) for name, x in first.items())


def test_init_brings_its_model_recipe_and_sizes_and_a_lower_rate(clips, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    more = "--recipe", "released", "--architecture.width", 8, "--method.flow_weight", 0.5
    run(*train_command(clips, first, *more))
    short = "--labeler.steps", 2, "--saliency.steps", 2, "--data", clips, *PLACE
    _, err = run("train", "--init", first / "saliency.safetensors", *short, "--out", second)
    own, usual = settings(second), preset("tiny", "released")
    assert (own["model"], own["recipe"]) == ("tiny", "released")
    assert (own["architecture"]["width"], own["method"]["flow_weight"]) == (8, 0.5)
    assert own["saliency"]["rate"] == pytest.approx(usual.saliency.rate / 10)
    assert own["labeler"]["rate"] == usual.labeler.rate
    assert "Loaded the saliency network" in err and "after 3 steps" in err
    steps = [(x["stage"], x["steps"]) for x in history(second)]
    assert steps == [("pretrain", 2), ("saliency", 3), ("saliency", 2)]
    assert "finished already" in run("train", "--out", second, *PLACE)[1]


@pytest.mark.parametrize("case", ["pretrain", "unfinished", "given"])
def test_other_starts_keep_their_rate(clips, trained, tmp_path, case):
    file, more = trained / f"{'pretrain' if case == 'pretrain' else 'labeler'}.safetensors", []
    if case == "unfinished":
        saved = checkpoint.load(file, "labeler").with_last(finished=False)
        saved.save(file := tmp_path / "labeler.safetensors")
    if case == "given":
        more = ["--labeler.rate", preset("tiny").labeler.rate]
    short = "--labeler.steps", 1, "--until", "labeler", "--data", clips, *PLACE
    run("train", "--init", file, *short, *more, "--out", tmp_path / "run")
    own = settings(tmp_path / "run")
    assert (own["model"], own["labeler"]["rate"]) == ("tiny", preset("tiny").labeler.rate)


@pytest.mark.parametrize("stage", ["pretrain", "labeler", "saliency"])
def test_an_extended_run_is_the_run_that_was_longer_from_the_start(clips, tmp_path, stage):
    steady, longer = (f"--{stage}.cosine", "false"), (f"--{stage}.steps", 5)
    run(*train_command(clips, first := tmp_path / "first", *steady))
    run(*train_command(clips, whole := tmp_path / "whole", *steady, *longer))
    before = contents(first)
    command = "train", "--extend", first, *longer, *PLACE, "--out", (new := tmp_path / "new")
    assert f"{stage}: going on from step" in run(*command)[1]
    assert contents(first) == before
    for network in ("pretrain", "labeler", "saliency", "discriminator"):
        name = f"{network}.safetensors"
        assert (new / name).read_bytes() == (whole / name).read_bytes()
    assert [x["step"] for x in rows(new) if x["stage"] == stage][-1] == 5
    assert "going on" not in run(*command)[1]
    run("train", "--extend", new, "--labeler.steps", 6, *PLACE, "--out", tmp_path / "again")


def test_what_cannot_be_extended_is_refused_and_leaves_nothing(clips, trained, tmp_path):
    def message(source, *more):
        text = refused("train", "--extend", source, *more, *PLACE, "--out", tmp_path / "new")
        assert not (tmp_path / "new").exists()
        return text

    longer = "--saliency.steps", 9
    assert "one stage" in message(trained)
    assert "taken 3 steps already" in message(trained, "--saliency.steps", 3)
    assert "own seed" in message(trained, *longer, "--seed", 5)
    assert "holds no run" in message(clips, *longer)
    assert "new folder" in refused("train", "--extend", trained, *longer)
    assert "another run" in refused("train", "--extend", trained, *longer, "--out", trained)
    data = shutil.copytree(clips, tmp_path / "data")
    save(data / "masks/train-00/00000.png", disc(128, 96))
    assert "sequence train-00" in message(trained, *longer, "--data", data)
    bare = shutil.copytree(trained, tmp_path / "bare", ignore=shutil.ignore_patterns("state"))
    assert "--init" in message(bare, *longer)


def test_validation_is_shown_and_changes_no_weight(clips, tmp_path, backend, monkeypatch):
    monkeypatch.setattr(loop, "LEAST_BETWEEN", 10)
    other = shutil.copytree(clips, tmp_path / "other")
    for mask in other.glob("masks/val-00/*"):
        save(mask, disc(128, 96))
    stage = "saliency" if backend.name == "torch" else "labeler"  # which compiles sooner
    more = f"--{stage}.steps", 20, "--backend", backend.name, "--until", stage
    for data, out in ((clips, "first"), (other, "second")):
        _, err = run("train", "--data", data, *QUICK, *more, "--out", tmp_path / out)
    assert f"{stage}: at step 10, validation S is" in err
    first, second = (
        [x["val_s"] for x in rows(tmp_path / out) if x["stage"] == stage]
        for out in ("first", "second")
    )
    assert len({*first, *second}) == 4, "each step's weights are scored, on the validation masks"
    assert same_tensors(tmp_path / "first", tmp_path / "second", stage)
    assert "Validation during training" in (tmp_path / "first/report.html").read_text()
    (events,) = tmp_path.glob(f"first/tensorboard/*.{stage}")
    assert f"{stage}/val_s".encode() in events.read_bytes()
    # The saliency network's few frames are all that this dataset has.
    assert history(tmp_path / "first", stage)[-1]["scores"]["s"] == pytest.approx(
        first[-1], abs=1e-3
    )


def test_a_checkpoint_records_its_training_and_no_path(clips, trained, tmp_path):
    pretrain, saliency = history(trained)
    assert (pretrain["stills"], pretrain["data"]) == (3, {})
    assert saliency["data"] == {clips.name: ["train-00", "train-01"]}
    assert (saliency["steps"], saliency["masks"], saliency["finished"]) == (3, 6, True)
    assert (
        saliency["scores"]["s"] == json.loads((trained / "scores.json").read_bytes())["maps"]["s"]
    )
    for file in trained.rglob("*.safetensors"):
        assert str(clips.parent).encode() not in file.read_bytes()
    shown = run("inspect", trained / "saliency.safetensors")[0]
    assert "saliency: 3 steps of batch 6, by ugpl 0." in shown and "train-00, train-01" in shown
    for name, command in (("a.pth", "convert"), ("a.onnx", "export")):
        run(command, trained / "saliency.safetensors", tmp_path / name)
        assert run("inspect", tmp_path / name)[0] == shown
    (tmp_path / "a.pth.json").unlink()
    assert "not recorded" in run("inspect", tmp_path / "a.pth")[0]
    assert "is not a file" in refused("inspect", tmp_path / "absent.safetensors")


@pytest.mark.parametrize("word", ["shipped", "Shipped-Labeler"])
def test_the_shipped_networks_say_what_they_learnt_from(word):
    shown = run("inspect", word)[0]
    assert "facebook/dinov2-small" in shown and "DAVIS-2016: bear" in shown
