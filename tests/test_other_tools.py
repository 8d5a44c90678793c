"""Pseudo labels and flow that ugpl did not make."""

import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support import QUICK, contents, disc, load, refused, run, save
from ugpl.formats import checkpoint


def train(clips, out, *more):
    return "train", "--data", clips, "--every", 3, "--out", out, *QUICK, *more


def test_a_runs_own_labels_give_the_same_network(clips, trained, tmp_path):
    run(*train(clips, tmp_path, "--stills", clips / "stills", "--labels", trained / "labels"))
    assert not (tmp_path / "labeler.safetensors").exists()
    assert contents(tmp_path / "labels") == contents(trained / "labels")
    assert contents(tmp_path / "maps") == contents(trained / "maps")


@pytest.fixture
def labels(clips, tmp_path):
    """A palette for each frame, as SAM 2 and Cutie write."""
    image = Image.fromarray(disc(128, 96) // 255 + 2 * (disc(128, 96, x=90) // 255))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    for frame in clips.glob("videos/train*/*.png"):
        save(tmp_path / "sam" / frame.parent.name / frame.name, image)
    return tmp_path / "sam"


def test_objects_are_merged_and_faint_probabilities_stay_faint(clips, labels, tmp_path):
    soft = cv2.GaussianBlur(disc(128, 96), (0, 0), 4)
    for index in range(7):
        save(labels / f"train-01/{index:05d}.png", soft // (50 if index == 2 else 1))
    run(*train(clips, tmp_path / "run", "--labels", labels, "--until", "labels"))
    for name, expected in {
        "train-00/00000.png": load(clips / "masks/train-00/00000.png"),
        "train-00/00001.png": disc(128, 96) | disc(128, 96, x=90),
        "train-01/00002.png": soft // 50,
    }.items():
        np.testing.assert_array_equal(load(tmp_path / "run/labels" / name), expected)
    save(labels / "train-01/00002.png", soft)
    assert "differs in the data" in refused(*train(clips, tmp_path / "run", "--labels", labels))


def test_bad_labels_stop_the_run_first(clips, labels, tmp_path):
    command = train(clips, tmp_path / "run", "--labels")
    assert "withholds" in refused(*command, clips / "masks")
    save(labels / "train-00/00001.png", disc())
    assert "00001.png is 64x48" in refused(*command, labels)
    (labels / "train-00/00001.png").unlink()
    assert "lacks the labels 00001.png" in refused(*command, labels)
    assert not (tmp_path / "run").exists()


def test_flow_from_another_folder(clips, tmp_path):
    for frame in clips.glob("videos/*/0000[0-5].png"):
        file = tmp_path / "raft" / frame.parent.name / f"{frame.stem}.flo"
        save(file.with_suffix(".png"), disc())  # its picture, beside it
        cv2.writeOpticalFlow(str(file), np.float32(np.dstack([disc(128, 96) / 99] * 2)))
    run(*train(clips, tmp_path / "run", "--flow", tmp_path / "raft"))
    assert checkpoint.load(tmp_path / "run/saliency.safetensors", "saliency").flow == "supplied"
    shutil.rmtree(tmp_path / "raft/val-00")
    assert "not for val-00" in refused(*train(clips, tmp_path / "b", "--flow", tmp_path / "raft"))
