"""The model that ships, with no options. Tests on real footage download its trunk."""

import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import ugpl
from tests.support import ROOT, dataset, load, overlap, run, save, save_video
from ugpl.config.loading import flatten
from ugpl.config.schema import PATHS, TYPES
from ugpl.formats import checkpoint
from ugpl.formats.shipped import SHIPPED, SHIPPED_LABELER
from ugpl.inference.outputs import given_frames
from ugpl.system.yaml_files import read_yaml
from ugpl.training.settings import make_config, read_settings

CONFIG = ROOT / "configs/shipped.yaml"


def test_the_config_file_pins_every_setting_of_the_weights():
    assert flatten(read_yaml(CONFIG)).keys() == TYPES.keys() - {*PATHS}
    config = make_config(read_settings(CONFIG, {}), model="full")
    shipped = checkpoint.load(SHIPPED, "saliency")
    for name in ("model", "recipe", "architecture", "method"):
        assert getattr(shipped, name) == getattr(config, name)
    assert shipped.trunk.name == config.trunk
    assert {x % config.every for masks in shipped.seen.values() for x in masks} == {0}
    assert SHIPPED.stat().st_size <= 8e6


def test_the_tracker_is_its_config_files():
    config = make_config(read_settings(ROOT / "configs/labeler.yaml", {}), model="full")
    shipped = checkpoint.load(SHIPPED_LABELER, "labeler")
    assert (shipped.kind, shipped.architecture) == (config.labeler.kind, config.architecture)
    assert shipped.trunk.name == config.trunk and SHIPPED_LABELER.stat().st_size <= 8e6


def test_offline_it_says_which_file_to_bring(clips, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "UGPL_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "ugpl", "predict", clips, "--out", tmp_path / "maps"]
    done = subprocess.run(
        command, env=os.environ | offline, capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 1 and not (tmp_path / "maps").exists()
    assert all(x in done.stderr for x in ("facebook/dinov2-small", "model.safetensors", "--trunk"))


@pytest.fixture(scope="module")
def dog(reference):
    """Twelve frames and masks of a validation sequence."""
    data = reference / "data/davis2016"
    masks = [load(data / f"masks/dog/{i:05d}.png", "L") > 127 for i in range(12)]
    return list(ugpl.read_frames(data / "videos/dog.mp4"))[:12], masks


@pytest.mark.slow
class TestOnRealFootage:
    @pytest.mark.parametrize("options", [(), ("--fast",)])
    def test_from_a_video_to_maps_without_haze(self, dog, tmp_path, options):
        video = save_video(tmp_path / "dog.mp4", dog[0], "libx264")
        run("predict", video, "--out", tmp_path / "maps", "--overlay", *options)
        maps = [load(x) for x in sorted(tmp_path.glob("maps/dog/*.png"))]
        assert ugpl.score(maps, dog[1]).s > 0.93
        assert (tmp_path / "maps/dog/overlay.mp4").exists()
        for grey, mask in zip(maps, dog[1], strict=True):
            assert not grey[cv2.dilate(mask.view(np.uint8), np.ones((81, 81))) == 0].any()

    def test_a_photo_as_a_viewer_shows_it(self, dog, tmp_path):
        exif = Image.Exif()
        exif[0x0112] = 6  # stored on its side
        run(
            "predict",
            save(tmp_path / "a.jpg", np.rot90(dog[0][0]), exif=exif),
            "--out",
            tmp_path / "maps",
        )
        (grey,) = map(load, tmp_path.glob("maps/a/*.png"))
        assert grey.shape == dog[1][0].shape and ugpl.score([grey], dog[1][:1]).s > 0.93

    def test_a_still_object_under_noise_does_not_flicker(self, dog):
        noise = np.random.default_rng(0).normal(0, 3, (8, *dog[0][0].shape))
        maps = ugpl.load().predict((dog[0][0] + noise).clip(0, 255).astype(np.uint8)) / 255
        assert ugpl.score(maps, dog[1][:1] * 8).s > 0.93
        assert np.abs(np.diff(maps, axis=0)).mean() < 0.02 * maps.mean()

    def test_a_scene_with_no_object_is_black(self, dog):
        lawn, model = [x[:, 600:] for x in dog[0]], ugpl.load()
        assert not any(x[:, 600:].any() for x in dog[1])
        for frames in (lawn, lawn[:1], [np.zeros_like(lawn[0])], [np.full_like(lawn[0], 255)]):
            assert not model.predict(frames).any()

    def test_every_engine_gives_the_same_maps(self, dog):
        torch, *others = (
            ugpl.load(None, name, "cpu", "fp32", fast=True).predict(dog[0][:4]).astype(int)
            for name in ("torch", "mindspore", "onnx")
        )
        assert max(np.abs(x - torch).max() for x in others) <= 1


@pytest.mark.slow
class TestTheTracker:
    def test_with_no_options_from_a_video_and_a_mask(self, dog, tmp_path):
        save_video(tmp_path / "videos/dog.mp4", dog[0][:5], "libx264")
        save(tmp_path / "masks/dog/00002.png", dog[1][2])
        run("label", tmp_path, "--out", tmp_path / "out")
        labels = [load(x) for x in sorted(tmp_path.glob("out/dog/*.png"))]
        assert ugpl.score(labels, dog[1][:5]).s > 0.96
        for grey, mask in zip(labels, dog[1], strict=False):
            assert not grey[cv2.dilate(mask.view(np.uint8), np.ones((61, 61))) == 0].any()
            deep = cv2.erode(mask.view(np.uint8), np.ones((31, 31))) > 0
            assert (grey[deep] == 255).mean() > 0.97  # the rest is at holes that it sees wrongly
            assert grey[cv2.erode(grey // 128, np.ones((11, 11))) > 0].min() == 255

    def test_an_object_that_leaves_is_found_again_elsewhere(self, dog):
        lawn = np.pad(dog[0][1][:, 600:], ((0, 0), (600, 0), (0, 0)), "symmetric")
        frames = [dog[0][0], dog[0][1], lawn, lawn, dog[0][11][:, ::-1]]
        labels = ugpl.load_labeler().label(frames, {0: dog[1][0]})
        assert not labels[2:4].any() and overlap(labels[4] > 127, dog[1][11][:, ::-1]) > 0.9

    def test_it_follows_the_masks_and_not_what_is_salient(self, dog):
        frames, masks = ([np.hstack([x[:, 100:650], x[:, 649:99:-1]]) for x in y[:4]] for y in dog)
        left = np.arange(1100) < 550
        labels = ugpl.load_labeler().label(frames, {0: masks[0] & left})
        assert overlap(labels[3] > 127, masks[3] & left) > 0.85

    def test_masks_that_it_learnt_from_are_not_scored(self, reference):
        shipped, data = (
            checkpoint.load(SHIPPED_LABELER, "labeler"),
            dataset(reference / "data/davis2016"),
        )
        for clips, known in ((data.train, True), (data.val, False)):
            for clip in (replace(x, name="renamed", length=len(x.masks)) for x in clips):
                assert (len(given_frames(clip.thinned(10), shipped.seen)) == clip.length) == known
