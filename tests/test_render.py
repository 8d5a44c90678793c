"""Each format is read back by another's reader, and gives the labels again."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

import ugpl
from tests.support import contents, in_palette, load, noise, pair_of, refused, run, save
from ugpl.rendering.annotations import polygon

TIMES = [0, 40, 80, 200, 240]  # milliseconds
SIZE = 127, 95


def labels_of(index):
    """Two objects with soft edges. One has a hole."""
    owners = pair_of(index)[:95, :127]
    owners[65:70, 90:95] = 0
    return {
        x: cv2.blur((owners == n) * np.uint8(255), (3, 3)) for n, x in ((2, "ball"), (1, "cat"))
    }


def union_of(index):
    return np.maximum(*labels_of(index).values())


def save_clip(path, codec="pcm_s16le", start=0):
    """A video with uneven frame times, and a tone that begins at its fourth frame."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("ffv1", 25, time_base=Fraction(1, 1000))
        (video.width, video.height), video.pix_fmt = SIZE, "yuv444p"
        sound = container.add_stream(codec, 48_000, layout="mono")
        for time in TIMES:
            picture = cv2.resize(noise(8, 6, time), SIZE) // 2 + 60
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = start + time, Fraction(1, 1000)
            container.mux(video.encode(frame))
        wave = (np.sin(np.arange(14_400) / 9) * 9000 * (np.arange(14_400) >= 9600)).astype(np.int16)
        frame = av.AudioFrame.from_ndarray(wave[None], "s16", "mono")
        frame.sample_rate, frame.pts, frame.time_base = 48_000, 48 * start, Fraction(1, 48_000)
        container.mux([*sound.encode(frame), *sound.encode(), *video.encode()])


@pytest.fixture
def render(tmp_path):
    save_clip(tmp_path / "a.mkv")
    for index in range(len(TIMES)):
        save(tmp_path / f"labels/a/{index:05d}.png", union_of(index))
        for name, grey in labels_of(index).items():
            save(tmp_path / f"labels/a/objects/{name}/{index:05d}.png", grey)

    def command(*more, out=tmp_path / "out", how=run):
        result = how(
            "render",
            tmp_path / "labels",
            "--source",
            tmp_path / "a.mkv",
            "--out",
            out,
            "--as",
            *more,
        )
        return out if how is run else result

    return command


def decoded(path, pixels):
    with av.open(str(path)) as container:
        return [x.to_ndarray(format=pixels).astype(int) for x in container.decode(video=0)]


@pytest.mark.parametrize(("codec", "start"), [("pcm_s16le", 0), ("aac", 0), ("flac", 700)])
def test_videos_keep_their_timing_and_sound(render, tmp_path, codec, start):
    save_clip(tmp_path / "a.mkv", codec, start)
    paths = list(render("overlay", "matte", "alpha").glob("a/*"))
    assert len(paths) == 3
    for path in paths:
        with av.open(str(path)) as container:
            assert [round(1000 * x.time) for x in container.decode(video=0)] == TIMES
        with av.open(str(path)) as container:
            pieces = [
                (x.time, np.abs(x.to_ndarray()[0].astype(float))) for x in container.decode(audio=0)
            ]
        peak = max(x.max() for _, x in pieces)
        onset = next(
            time + (x > peak / 3).argmax() / 48_000 for time, x in pieces if x.max() > peak / 3
        )
        assert onset == pytest.approx(0.2, abs=0.004)


def test_alpha_and_matte(render, tmp_path):
    out = render("ALPHA", "matte")
    with av.open(str(out / "a/alpha.mov")) as container:
        assert container.streams.video[0].codec_context.codec_tag == "ap4h"
    each = decoded(out / "a/alpha.mov", "rgba"), decoded(out / "a/matte.mov", "rgb24")
    for index, (cutout, matte, frame) in enumerate(
        zip(*each, ugpl.read_frames(tmp_path / "a.mkv"), strict=True)
    ):
        label = union_of(index)
        assert (
            np.abs(cutout[..., 3] - label).max() <= 1
            and np.abs(matte - label[..., None]).max() <= 1
        )
        assert {*cutout[label == 0, 3]} == {0} and {*cutout[label == 255, 3]} == {255}
        assert np.abs(cutout[..., :3] - frame)[label == 255].mean() < 2


def test_cutouts_of_one_object(render):
    out = render("cutouts", "--object", "Cat")
    np.testing.assert_array_equal(load(out / "a/cutouts/00002.png")[..., 3], labels_of(2)["cat"])
    assert "ball, cat" in render("cutouts", "--object", "dog", how=refused)


def test_palette(render):
    with Image.open(render("palette") / "a/00002.png") as image:
        assert image.mode == "P" and image.getpalette()[:9] == [0, 0, 0, 128, 0, 0, 0, 128, 0]
        for number, (name, grey) in enumerate(labels_of(2).items(), 1):
            np.testing.assert_array_equal(np.asarray(image) == number, grey > 127)
            assert image.text[f"object {number}"] == name


def test_coco(render):
    out = render("coco")
    dataset = COCO(out / "annotations.json")
    assert len(dataset.anns) == 2 * len(dataset.imgs) == 10
    for annotation in dataset.anns.values():
        image, name = (
            dataset.imgs[annotation["image_id"]],
            dataset.cats[annotation["category_id"]]["name"],
        )
        inside = labels_of(int(image["file_name"][2:7]))[name] > 127
        np.testing.assert_array_equal(dataset.annToMask(annotation), inside)
        assert (
            annotation["area"] == inside.sum()
            and load(out / "images" / image["file_name"]).shape[:2] == inside.shape
        )


def filled(numbers, size):
    points = (np.array(numbers, float).reshape(-1, 2) * size).astype(np.int32)
    return cv2.fillPoly(np.zeros(size[::-1], np.uint8), [points], 1) > 0


def test_yolo(render):
    out = render("yolo")
    names = yaml.safe_load((out / "data.yaml").read_text())["names"]
    lines = [x.split() for x in (out / "labels/a/00003.txt").read_text().splitlines()]
    assert len(lines) == 2 and (out / "images/a/00003.jpg").exists()
    for number, *points in lines:
        np.testing.assert_array_equal(filled(points, SIZE), labels_of(3)[names[int(number)]] > 127)


@given(
    st.lists(
        st.tuples(st.integers(0, 60), st.integers(0, 60), st.integers(0, 30)),
        min_size=1,
        max_size=5,
    )
)
def test_a_polygon_covers_all_parts_and_adds_only_lines(squares):
    inside = np.zeros((64, 64), bool)
    for x, y, side in squares:
        inside[y : y + side + 1, x : x + side + 1] ^= True
    inside[0, 0] = True
    found = filled(polygon(inside).split(), (64, 64))
    assert (
        found[inside].all()
        and not cv2.erode((found & ~inside).view("u1"), np.ones((4, 4)), borderValue=0).any()
    )


def test_another_tools_palettes_keep_their_numbers(render, tmp_path):
    for index in range(len(TIMES)):
        save(tmp_path / f"theirs/{index}.png", in_palette(pair_of(index)[:95, :127]))
    run(
        "render",
        tmp_path / "theirs",
        "--source",
        tmp_path / "a.mkv",
        "--as",
        "palette",
        "--out",
        tmp_path / "out",
    )
    np.testing.assert_array_equal(load(tmp_path / "out/a/00004.png"), pair_of(4)[:95, :127])


def test_it_renews_its_own_files_and_no_others(render, tmp_path):
    before = contents(tmp_path / "labels")
    assert "already holds" in render("palette", out=tmp_path / "labels", how=refused)
    assert contents(tmp_path / "labels") == before
    render("palette")
    for name in ("", "objects/cat", "objects/ball"):
        save(tmp_path / "labels/a" / name / "00001.png", np.zeros(SIZE[::-1], np.uint8))
    assert not load(render("palette") / "a/00001.png").any()


def test_maps_that_do_not_fit_are_refused_first(render, tmp_path):
    save(tmp_path / "labels/a/00004.png", union_of(4)[::2, ::2])
    assert "its frame is 127x95" in render("matte", how=refused)
    (tmp_path / "labels/a/00004.png").unlink()
    assert (
        "lacks the maps 00004.png" in render("matte", how=refused)
        and not (tmp_path / "out").exists()
    )
