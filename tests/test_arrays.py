"""The Python API gives what the commands give."""

import json

import numpy as np
import pytest

import ugpl
from tests.support import disc, load, noise


def pictures(folder):
    return np.stack([load(path) for path in sorted(folder.glob("*.png"))])


@pytest.fixture(scope="module")
def networks(trained):
    files = (trained / f"{name}.safetensors" for name in ("saliency", "labeler"))
    return [ugpl.load(str(file), backend="torch", device="cpu") for file in files]


def test_predict_and_score(clips, trained, networks):
    maps = networks[0].predict(ugpl.read_frames(clips / "videos/val-00"))
    np.testing.assert_array_equal(maps, pictures(trained / "maps/val-00"))
    expected = json.loads((trained / "scores.json").read_bytes())["maps"]["sequences"]["val-00"]
    masks = pictures(clips / "masks/val-00")
    assert ugpl.score(maps[1:-1], masks[1:-1]).as_json() == expected
    assert ugpl.score(maps[1:-1] / 255, masks[1:-1] > 128).as_json() == expected


def test_label(clips, trained, networks):
    frames, masks = (pictures(clips / kind / "train-00") for kind in ("videos", "masks"))
    labels = networks[1].label(frames, {index: masks[index] for index in (6, 0, 3)})
    np.testing.assert_array_equal(labels, pictures(trained / "labels/train-00"))


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (lambda saliency, _: saliency.predict([]), "no frames"),
        (lambda saliency, _: saliency.predict(noise()), "Frame 0"),
        (lambda saliency, _: saliency.predict([noise() / 255]), "float64"),
        (lambda saliency, _: saliency.predict([noise(), noise(9, 9)]), "Frame 1"),
        (lambda _, labeler: labeler.label([noise()], {1: disc()}), "from 0 to 0"),
        (lambda _, labeler: labeler.label([noise()], {0: disc(9, 9)}), "height and width"),
        (lambda *_: ugpl.score([disc()], []), "1 maps and 0 masks"),
        (lambda *_: ugpl.score([disc() * 1.0], [disc()]), "in 0..1"),
    ],
)
def test_bad_arrays_say_why(networks, job, cause):
    with pytest.raises(ugpl.UgplError, match=cause):
        job(*networks)
