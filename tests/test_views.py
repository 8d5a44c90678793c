"""Overlays, cut-outs and frames to draw on."""

from fractions import Fraction

import av
import numpy as np
import pytest

from tests.support import disc, load, noise, refused, run, save, save_video, visible
from ugpl.arrays import read_frames
from ugpl.formats import checkpoint


@pytest.mark.parametrize("rate", [Fraction(30000, 1001), Fraction(5)])
def test_the_overlay_keeps_the_frame_rate_and_the_view(trained, tmp_path, rate):
    grey = np.full((48, 64, 3), 100, np.uint8)
    save_video(tmp_path / "data/videos/a.mp4", [grey] * 4, rotation=90, rate=rate)
    save(tmp_path / "data/masks/a/0.png", disc(48, 64))
    weights = trained / "labeler.safetensors"
    run("label", tmp_path / "data", "--weights", weights, "--out", tmp_path / "out", "--overlay")
    with av.open(str(tmp_path / "out/a/overlay.mp4")) as container:
        assert container.streams.video[0].average_rate == rate
    frames = list(read_frames(tmp_path / "out/a/overlay.mp4"))
    assert [frame.shape for frame in frames] == [(64, 48, 3)] * 4
    np.testing.assert_allclose(frames[0][20, 24], (178, 70, 105), atol=8)
    np.testing.assert_allclose(frames[0][60, 4], (100, 100, 100), atol=4)


def test_cutouts_and_an_overlay_of_odd_frames(trained, tmp_path):
    network = checkpoint.load(trained / "saliency.safetensors", "saliency")
    network.weights["head.logit.weight"][:] = 0
    network.weights["head.logit.bias"][:] = np.log(4)
    network.save(tmp_path / "a.safetensors")
    for index in range(2):
        save(tmp_path / f"clip/{index}.png", noise(33, 21, index))
    out, views = tmp_path / "out", ("--overlay", "--cutouts")
    run("predict", tmp_path / "clip", "--weights", tmp_path / "a.safetensors", "--out", out, *views)
    assert sorted(path.name for path in out.glob("*/*.png")) == ["0.png", "1.png"]
    cutout = load(out / "clip/cutouts/1.png")
    np.testing.assert_array_equal(cutout[..., :3], noise(33, 21, 1))
    assert (cutout[..., 3] == 204).all()
    assert [x.shape for x in read_frames(out / "clip/overlay.mp4")] == [(22, 34, 3)] * 2


def test_frames_have_the_names_that_masks_need(tmp_path):
    video = save_video(tmp_path / "a.mp4", [noise(seed=i) for i in range(7)])
    run("frames", video, "--every", 3, "--out", tmp_path / "out")
    assert sorted(visible(tmp_path / "out")) == ["a/00000.png", "a/00003.png", "a/00006.png"]
    np.testing.assert_array_equal(load(tmp_path / "out/a/00003.png"), list(read_frames(video))[3])


def test_chosen_frames_are_added_and_none_is_replaced(tmp_path):
    command = (
        "frames",
        save_video(tmp_path / "a.mp4", [noise(seed=i) for i in range(7)]),
        "--out",
        tmp_path / "out",
    )
    run(*command)
    drawn = save(tmp_path / "out/a/00000.png", disc()).read_bytes()
    run(*command, "--at", "0,2", "4-5", "00006.png")
    assert sorted(visible(tmp_path / "out")) == [f"a/{i:05d}.png" for i in (0, 2, 4, 5, 6)]
    assert (tmp_path / "out/a/00000.png").read_bytes() == drawn
    assert "no frame 7" in refused(*command, "--at", 7) and "such as" in refused(
        *command, "--at", "5-2"
    )
