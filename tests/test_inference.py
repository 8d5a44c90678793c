import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.support import (
    QUICK,
    contents,
    disc,
    load,
    noise,
    refused,
    results,
    run,
    save,
    save_video,
    visible,
)
from ugpl.data.clips import Clip
from ugpl.data.masks import Mask
from ugpl.formats import checkpoint
from ugpl.models.matching.task import MatchingTask
from ugpl.models.registry import preset


def predict(source, weights, out, *more):
    return "predict", source, "--weights", weights, "--out", out, "--device", "cpu", *more


@pytest.fixture
def weights(trained):
    return trained / "saliency.safetensors"


@pytest.mark.parametrize(
    ("command", "network", "folder", "options"),
    [
        ("predict", "saliency", "maps", ["--split", "val"]),
        ("label", "labeler", "labels", ["--every", 3]),
    ],
)
def test_either_framework_repeats_the_runs_maps(
    clips, trained, tmp_path, backend, command, network, folder, options
):
    file = trained / f"{network}.safetensors"
    run(
        command,
        clips,
        "--weights",
        file,
        "--out",
        tmp_path,
        "--backend",
        backend.name,
        "--device",
        "cpu",
        *options,
    )
    assert set(results(tmp_path)) == set(contents(trained / folder))
    for name in results(tmp_path):
        assert np.abs(np.int16(load(tmp_path / name)) - load(trained / folder / name)).max() <= 1


def test_each_frame_is_labelled_from_the_nearest_mask(tmp_path):
    def label(features, reference_mask, frame):
        """Answer with the reference's grey level, which its mask must match."""
        np.testing.assert_array_equal(features > 20, reference_mask > 0)
        return np.float32(features / 255)

    echo = {"encode_reference": lambda reference: reference[:, :1], "label": label}
    frames = [save(tmp_path / f"{i}.png", np.full((8, 8), 10 * i, np.uint8)) for i in range(9)]
    masks = {
        i: Mask((save(tmp_path / f"m{i}.png", np.full((8, 8), 255 * (i > 2), np.uint8)),))
        for i in (2, 6, 7)
    }
    clip = Clip("a", tmp_path, tuple(frames), masks, length=9)
    found = {index: x[0, 0] for index, x in MatchingTask(preset("tiny")).run(echo.get, clip)}
    assert found == {0: 20, 1: 20, 3: 20, 4: 20, 5: 60, 8: 70}


def test_label_trains_its_own_labeler(clips, tmp_path):
    out, _ = run("label", clips, "--every", 3, "--out", tmp_path, *QUICK)
    assert "8 frames of 2 sequences" in out
    assert len(list(tmp_path.glob("*/*.png"))) == 14
    assert checkpoint.load(tmp_path / "labeler.safetensors", "labeler").model == "tiny"


def test_label_never_overwrites_masks(clips, trained, tmp_path):
    data = shutil.copytree(clips, tmp_path / "data")
    for more in (QUICK, ["--weights", trained / "labeler.safetensors", "--device", "cpu"]):
        assert "Choose" in refused("label", data, "--out", data / "masks", *more)
    assert contents(data) == contents(clips)


def test_predict_on_a_video_and_on_folders(weights, tmp_path):
    video = save_video(tmp_path / "footage/tall clip.MP4", [noise(34, 70, i) for i in range(5)])
    frames = save(tmp_path / "footage/lone/IMG_7.jpg", noise(13, 9)).parent
    (tmp_path / "footage/notes").mkdir()
    from_video = {f"tall clip/0000{i}.png" for i in range(5)}
    cases = {
        video: from_video,
        frames: {"lone/IMG_7.png"},
        video.parent: {"lone/IMG_7.png", *from_video},
    }
    for number, (source, expected) in enumerate(cases.items()):
        run(*predict(source, weights, tmp_path / str(number)))
        assert set(visible(tmp_path / str(number))) == expected
    assert load(tmp_path / "0/tall clip/00004.png").shape == (70, 34)


def test_no_object_gives_a_black_map(clips, weights, tmp_path):
    network = checkpoint.load(weights, "saliency")
    network.weights["head.logit.bias"] = np.float32([-30])
    network.save(tmp_path / "sure.safetensors")
    run(*predict(clips / "videos/val-00", tmp_path / "sure.safetensors", tmp_path))
    assert not load(tmp_path / "val-00/00003.png").any()


def test_the_kind_of_flow_follows_the_checkpoint(clips, trained, weights, tmp_path):
    data = shutil.copytree(clips, tmp_path / "data")
    for frame in data.glob("videos/*/0000[0-5].png"):
        save(data / "flow" / frame.parent.name / frame.name, np.dstack([disc(128, 96)] * 3))

    def maps(name, source, file, *more):
        options = "--split", "val", "--backend", "torch", *more
        err = run(*predict(source, file, tmp_path / name, *options))[1]
        return visible(tmp_path / name), err

    assert maps("dis", data, weights)[0] == contents(trained / "maps")
    assert maps("asked", clips, weights, "--flow", data / "flow")[0] != contents(trained / "maps")
    run("train", "--data", data, "--out", tmp_path / "run", *QUICK)
    supplied = tmp_path / "run/saliency.safetensors"
    assert maps("own", data, supplied)[0] == contents(tmp_path / "run/maps")
    assert "--flow DIR" in maps("without", clips, supplied)[1]


def test_bad_checkpoints_say_what_is_wrong(clips, trained, weights, tmp_path):
    def message(file):
        return refused(*predict(clips, file, tmp_path / "out"))

    file = tmp_path / "bad.safetensors"
    assert "not a file" in message(file)
    assert "holds the labeler" in message(trained / "labeler.safetensors")
    for length in (0, -9):
        file.write_bytes(weights.read_bytes()[:length])
        assert "truncated" in message(file)
    network = checkpoint.load(weights, "saliency")
    fewer = {name: x for name, x in network.weights.items() if name != "head.logit.bias"}
    replace(network, weights=fewer).save(file)
    assert "lacks head.logit.bias" in message(file)
    assert not (tmp_path / "out").exists()
