"""What the release at afd3925 wrote still opens, goes on, and gives the maps that it gave."""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ugpl
from tests.support import SHORT, load, relative_l2, results, run, save
from tests.version1.make import ARCHIVE, LABEL, SMALL, STOPPED, TRAIN
from ugpl.formats import checkpoint
from ugpl.models.registry import preset
from ugpl.training.settings import config_for, make_config, read_settings

RECIPES = ("paper", "released", "guided")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def maps(folder):
    return {str(x.relative_to(folder)): np.int16(load(x)) for x in Path(folder).glob("*/*.png")}


def assert_same_maps(found, expected):
    """Another processor may round a grey level the other way."""
    found, expected = maps(found), maps(expected)
    assert found.keys() == expected.keys()
    assert max(np.ptp(x) for name, x in expected.items() if name.endswith("1.png")) > 15
    assert max(np.abs(found[name] - x).max() for name, x in expected.items()) <= 1


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.slow
def test_checkpoints_give_their_maps(recipe, backend):
    place = ("--backend", backend.name, "--device", "cpu", "--weights")
    run("predict", "data", "--split", "val", "--out", "a", *place, f"{recipe}/saliency.safetensors")
    run("label", "data", "--every", 2, "--out", "b", *place, f"{recipe}/labeler.safetensors")
    assert_same_maps("a", f"{recipe}/maps")
    assert_same_maps("b", f"{recipe}/labels")


def test_converted_and_exported_files_give_theirs():
    run("predict", "data", "--split", "val", "--weights", "saliency.onnx", "--out", "a")
    run("label", "data", "--every", 2, "--weights", "labeler.pth", "--out", "b")
    assert_same_maps("a", "paper/maps")
    assert_same_maps("b", "guided/labels")
    found = ugpl.load("paper/saliency.safetensors").predict(ugpl.read_frames("data/videos/val-00"))
    assert np.abs(found[1] - maps("paper/maps")["val-00/00001.png"]).max() <= 1


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_finished_run_stays_as_it_is(recipe):
    before, scores = results(Path(recipe)), json.loads(Path(recipe, "scores.json").read_bytes())
    for name, more in (("maps", ()), ("labels", ("--every", 2))):
        found = json.loads(run("evaluate", recipe, "--truth", "data", "--json", *more)[0])
        assert (found["s"], found["frames"]) == (
            pytest.approx(scores[name]["s"]),
            scores[name]["frames"],
        )
    command = *TRAIN.split(), "--recipe", recipe, "--out", recipe
    assert "saliency: finished already" in run(*command)[1]
    assert results(Path(recipe)) == before


@pytest.mark.parametrize("recipe", STOPPED)
@pytest.mark.parametrize("way", ["its command", "its config.yaml", "its folder alone"])
@pytest.mark.slow
def test_a_stopped_run_goes_on_to_the_same_result(recipe, way):
    out = f"stopped-{recipe}"
    command = {
        "its command": (*TRAIN.split(), "--recipe", recipe),
        "its config.yaml": ("train", "--config", f"{out}/config.yaml", "--backend", "torch"),
        "its folder alone": ("train", "--backend", "torch"),
    }[way]
    until, folder = ("saliency", "maps") if STOPPED[recipe] == "saliency" else ("labels", "labels")
    assert "going on from step 38" in run(*command, "--until", until, "--out", out)[1]
    assert_same_maps(f"{out}/{folder}", f"{recipe}/{folder}")
    # The last two steps are small, so only their own size shows that the optimiser went on too.
    stage = STOPPED[recipe]
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall("first", filter="data")
    start, found, expected = (
        np.concatenate([x.ravel() for name, x in sorted(weights.items()) if "running" not in name])
        for folder in (f"first/{out}/state/{stage}-38", out, recipe)
        for weights in [checkpoint.load(Path(folder, f"{stage}.safetensors"), stage).weights]
    )
    assert relative_l2(found - start, expected - start) < 0.05


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_runs_config_yaml_starts_the_same_run(recipe):
    from_file = make_config(read_settings(Path(recipe, "config.yaml"), {}))
    assert from_file == config_for(Path(recipe), "train", {}, model="tiny")
    fresh = preset("tiny", recipe).labeler
    assert from_file.labeler == replace(fresh, steps=40, full_at=None)


def test_a_label_folder_goes_on_to_a_second_round():
    command, before = (*LABEL.split(), "--out", "labelled"), results(Path("labelled"))
    assert "finished already" in run(*command)[1]
    assert results(Path("labelled")) == before
    run("label", "data", "--every", 2, "--weights", "labelled/labeler.safetensors", "--out", "a")
    assert_same_maps("a", "labelled")
    mask = Path("data/masks/train-00/00002.png")
    save(mask, np.roll(load(mask), 2, 1))
    assert "Going on from" in run(*command)[1]
    assert results(Path("labelled/.earlier/1")) == before
    np.testing.assert_array_equal(load("labelled/train-00/00002.png"), load(mask))


@pytest.mark.parametrize("folder", ["labelled", "relabelled"])
def test_labels_are_not_scored_on_the_masks_that_they_were_given(folder):
    assert json.loads(run("evaluate", folder, "--truth", "data", "--json")[0])["frames"] == 4


def test_a_run_goes_on_without_a_readable_config_yaml():
    Path("paper/config.yaml").write_text("data: [")
    assert "finished already" in run(*TRAIN.split(), "--out", "paper")[1]


# The manual showed these, with every option that it named. Those that train are cut short below.
DOCUMENTED = """
frames VIDEO --out frames --every 2
check DATA --out FILE.html
label DATA --out labels --overlay
label DATA --out DIR --weights RUN/labeler.safetensors --every 2 --split all --overlay --cutouts
train --data DATA --model small --labeler.steps 2000 --saliency.batch 6
train --data DATA --stills DUTS --val DATA --every 2 --out A --recipe released --until labeler
train --data DATA --init RUN/pretrain.safetensors --labels RUN/labels --pseudo-share 0.2 --out B
train --config RUN/config.yaml --backend mindspore --data DATA --sparse DATA --out C
ablate gains --data DATA --stills DUTS --out GAINS --rows M-0
predict VIDEO --weights RUN/saliency.safetensors --out maps --overlay --cutouts
predict VIDEO --weights RUN/saliency.safetensors --out gpu-maps --device cpu --precision fp32
evaluate RUN --truth DATA --split val --json
evaluate RUN/labels --truth DATA --every 2
evaluate RUN released --truth DATA --names Ours Theirs --out table
convert RUN/saliency.safetensors saliency.ckpt
convert RUN/saliency.safetensors saliency.pth
convert saliency.ckpt theirs.pth --names authors
export RUN/saliency.safetensors new.onnx
export RUN/labeler.safetensors labeler.mindir
predict VIDEO --weights new.onnx --out onnx-maps
"""


@pytest.mark.slow
def test_the_commands_that_the_manual_showed():
    links = {"DATA": "data", "DUTS": "data/stills", "RUN": "paper", "VIDEO": "data/videos/val-00"}
    for name, target in links.items():
        Path(name).symlink_to(target)
    for line in DOCUMENTED.strip().splitlines():
        trains = line.startswith(("train", "ablate", "label")) and "--weights" not in line
        run(*line.split(), *(*SMALL.split(), *SHORT) * trains)


def test_the_eager_backend_that_the_manual_showed():
    from ms_impl.backend import Backend

    assert (Backend("cpu", compiled=False).compiled, Backend("cpu").compiled) == (False, True)
