"""Masks with more than one reading: each is refused, and the line that it shows mends that."""

import json
import re
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support import (
    QUICK,
    box,
    boxes,
    load,
    noise,
    painted,
    read_through,
    refused,
    run,
    save,
    visible,
)
from ugpl.data.conventions import ConventionsFile

TENTHS = (0, 10, 20, 30)
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0] + [0, 0, 0] * 252 + [224, 224, 192]
PHOTOGRAPH = cv2.resize(noise(24, 16)[..., 0] // 8 * 7, (96, 64), interpolation=cv2.INTER_CUBIC)
PATCH = np.zeros((64, 96), np.uint8)
PATCH[45:, 50:] = 1
BAND = cv2.dilate(box(0), np.ones((9, 9), np.uint8)) - box(0)


def palette(indices):
    image = Image.fromarray(indices)
    image.putpalette(VOC)
    return image


def each(picture, positions=TENTHS, name="{:05d}"):
    return {name.format(i): picture(i) for i in positions}


def check(root):
    return "check", root, "--out", root / "sheet.html"


def found(root, clip=0):
    return {i: mask.read() for i, mask in read_through(root)[clip].masks.items()}


def state(root, message, line):
    """Write a line as the message shows it, where the message says."""
    assert f"`{line}`" in message
    path = re.search(r"put a line in (.*?): `", message)[1]
    with (root / path).open("a") as file:
        file.write(f"{line}\n")


ONE_READING = {
    "a loose mask beside objects": (
        each(box, (0, 30), "1/{:05d}")
        | each(lambda i: box(i + 35), (0, 30), "2/{:05d}")
        | {"00015": box(15) | box(50)},
        {i: box(i) | box(i + 35) for i in (0, 15, 30)},
    ),
    "a named object": ({"1/00000": box(0), "ball/00000": box(35)}, {0: box(0) | box(35)}),
    "only named objects": ({"Cat/0": box(0), "ball/0": box(35)}, {0: box(0) | box(35)}),
    "VOC's void index": ({"00000": palette(box(0) // 255 + 255 * PATCH)}, {0: box(0)}),
    "VOC's void as a band": ({"00000": palette(box(0) // 255 + BAND)}, {0: box(0)}),
    "VOC's void in RGB": ({"00000": palette(box(0) // 255 + BAND).convert("RGB")}, {0: box(0)}),
    "a palette of 0 and 255": ({"00000": palette(box(0))}, {0: box(0)}),
    "a blank mask in video range": (
        {"0": box(0), "10": 16 + 0 * box(0)},
        {0: box(0), 10: 0 * box(0)},
    ),
    "a camera's number first": ({"cam2_00010": box(10)}, {10: box(10)}),
    "the clip's name first": ({"cat_10": box(10), "cat_20": box(20)}, {10: box(10), 20: box(20)}),
    "an object that is hidden for a while": (
        each(lambda i: box(i) * (not 8 < i < 24), range(31)),
        {i: box(i) * (not 8 < i < 24) for i in range(31)},
    ),
    "an object that soon leaves": (
        each(lambda i: box(-6 * i), range(31)),
        {i: box(-6 * i) for i in range(31)},
    ),
    "an object that comes to fill the picture": (
        each(
            lambda i: np.uint8(255) * (np.arange(96) < 3 * i + 3)[None].repeat(64, 0),
            (0, 4, 8, 13, 20),
        ),
        {i: 255 * (np.arange(96) < 3 * i + 3)[None].repeat(64, 0) for i in (0, 4, 8, 13, 20)},
    ),
}


@pytest.mark.parametrize("case", ONE_READING)
def test_one_reading_needs_no_statement(tmp_path, case):
    masks, expected = ONE_READING[case]
    assert "Note" not in run(*check(boxes(tmp_path, masks)))[0]
    np.testing.assert_equal(found(tmp_path), expected)


TRUE, FIRST = {i: box(i) for i in TENTHS}, {0: box(0)}
AT_EDGE = np.pad(np.full((40, 40), 255, np.uint8), ((24, 0), (0, 56)))
GREYS = np.pad(
    np.uint8([[57, 85, 170, 227, 255]]).repeat(10, 0).repeat(10, 1), ((27, 27), (23, 23))
)
STUDIO = "task-7-annotation-3-by-1-tag-Cat-{}"
# The masks, words of the cause, the line that says what was meant, and the right masks.
IN_DOUBT = {
    "the object's number last": (
        {"00010_1": box(10), "00010_2": box(45)}, "00010_1.png", "frame_number: 1",
        {10: box(10) | box(45)},
    ),
    "the same without padding": (
        {"f10-obj0": box(10), "f10-obj1": box(45)}, "obj0.png", "frame_number: 1",
        {10: box(10) | box(45)},
    ),
    "a lone mask with two numbers": ({"10_1": box(10)}, "10_1", "frame_number: 1", {10: box(10)}),
    "Label Studio's strokes": (
        {STUDIO.format(0): box(7), STUDIO.format(1): box(45)}, "no one frame", "frame_number: 1",
        {7: box(7) | box(45)},
    ),
    "numbered anew from 1": (
        {f"{k:05d}": box(i) for k, i in enumerate(TENTHS, 1)}, "ffmpeg",
        "numbering: from 1 every 10", TRUE,
    ),
    "numbered anew from 0": (
        {f"out{k}": box(i) for k, i in enumerate(TENTHS)}, "ffmpeg",
        "numbering: from 0 every 10", TRUE,
    ),
    "numbered anew, with one skipped": (
        {"0": box(0), "1": box(10), "3": box(30)}, "ffmpeg", "numbering: from 0 every 10",
        {i: box(i) for i in (0, 10, 30)},
    ),
    "objects named in one frame's files": (
        {"10_cat": box(10), "10_ball": box(45)}, "same frame", "frame_number: 1",
        {10: box(10) | box(45)},
    ),
    "other words on other frames": (
        {"0_cat": box(0), "10_ball": box(45)}, "worded differently", "missing_objects: absent",
        FIRST | {10: box(45)},
    ),
    "really the first frames": (
        each(box, range(3)), "in a row", "numbering: as named", {i: box(i) for i in range(3)},
    ),
    "counted from 1": (
        {f"{i + 1}": box(i) for i in TENTHS}, "from 1", "numbering: from 1", TRUE,
    ),
    "counted from 1, without the first": (
        {"11": box(10), "21": box(20)}, "from 1", "numbering: from 1", {10: box(10), 20: box(20)},
    ),
    "undrawn frames": (
        each(lambda i: box(i) * (i in TENTHS), range(31), "frame_{:06d}"), "27 of the clip's 31",
        "blank: undrawn", TRUE,
    ),
    "one drawn frame": (
        each(lambda i: box(i) * (i == 0), range(31)), "is blank", "blank: undrawn", FIRST,
    ),
    "undrawn frames at a step": (
        each(lambda i: box(i) * (i in TENTHS), range(0, 31, 5)), "is blank", "blank: undrawn", TRUE,
    ),
    "an object that blinks": (
        each(lambda i: box(i) * (i % 2), range(31)), "is blank", "blank: empty",
        {i: box(i) * (i % 2) for i in range(31)},
    ),
    "inverted": (each(lambda i: 255 - box(i)), "look inverted", "object: black", TRUE),
    "inverted at an edge": ({"0": 255 - AT_EDGE}, "look inverted", "object: black", {0: AT_EDGE}),
    "inverted 0 and 1": ({"0": 1 - box(0) // 255}, "look inverted", "object: black", FIRST),
    "erased from a sheet": (
        {"0": np.dstack([0 * box(0), 255 - box(0)])}, "look inverted", "object: transparent", FIRST,
    ),
    "really all around": ({"0": 255 - box(0)}, "inverted", "object: white", {0: 255 - box(0)}),
    "one mask inverted": (
        each(lambda i: box(i) ^ (255 * (i == 20))), "00020.png looks inverted", "object: white",
        TRUE | {20: 255 - box(20)},
    ),
    "one mask all white": (
        each(lambda i: box(i) | (255 * (i == 20))), "00020.png is white all over", "object: white",
        TRUE | {20: box(20) | 255},
    ),
    "a near-black patch": (
        {"0": np.dstack([box(0) + 3 * PATCH] * 3)}, "level 3", "object: above 40", FIRST,
    ),
    "a near-black patch alone": (
        {"0": box(0), "10": 3 * PATCH}, "nearly black", "object: above 40", FIRST | {10: 0 * PATCH},
    ),
    "void in grey indices": (
        {"0": box(0) // 255 + 255 * PATCH}, "level 1", "object: not 0 255", FIRST,
    ),
    "void alone in one mask": (
        {"0": palette(box(0) // 255 + BAND), "10": palette(255 * PATCH)}, "only the index 255",
        "object: not 0 255", FIRST | {10: 0 * PATCH},
    ),
    "a trimap": ({"0": box(0) + BAND // 2}, "trimap", "object: only 255", FIRST),
    "many greys": ({"0": GREYS}, "many flat greys", "object: above 0", {0: 255 * (GREYS > 0)}),
    "paint on a grey photograph": (
        {"0": PHOTOGRAPH.clip(0, 250) | box(0)}, "photograph", "object: only ffffff", FIRST,
    ),
    "paint on a colour photograph": (
        {"0": np.where(box(0)[..., None], np.uint8([255, 0, 0]), noise(96, 64) // 2)}, "photograph",
        "object: only ff0000", FIRST,
    ),
    "a colour map": (
        {"0": painted(box(0), (253, 231, 37), (68, 1, 84))}, "no black", "object: not 440154",
        FIRST,
    ),
    "one colour in each mask": (
        {"0": palette(box(0) // 255), "10": palette(box(45) // 255 * 2)}, "other objects",
        "missing_objects: absent", FIRST | {10: box(45)},
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", IN_DOUBT)
def test_the_line_in_the_refusal_settles_it(tmp_path, case):
    masks, cause, line, expected = IN_DOUBT[case]
    data = boxes(boxes(tmp_path / "data", masks), each(box), "dog")
    message = refused(*check(data))
    assert cause in message
    for command in (
        ("label", data, "--out", tmp_path / "out", *QUICK),
        ("train", "--data", data, "--out", tmp_path / "out", *QUICK),
        ("evaluate", data / "masks", "--truth", data),
    ):
        if (case, command[0]) != ("one mask all white", "evaluate"):  # the protocol scores those
            assert f"`cat/{line}`" in refused(*command)
    assert not (tmp_path / "out").exists()
    state(data, message, f"cat/{line}")
    run(*check(data))
    np.testing.assert_equal(found(data), expected)
    np.testing.assert_equal(found(data, 1), TRUE)


def tinted_grey():
    grey = np.dstack([PHOTOGRAPH] * 3)
    return np.where(box(0)[..., None], grey // 2 + np.uint8([64, 0, 0]), grey)


NEVER = {
    "labelme's visualisation": ({"0": tinted_grey()}, "photograph"),
    "the same as JPEG": ({"0.jpg": tinted_grey()}, "photograph"),
    "a backup beside loose masks": ({"0": box(0), "old/10": box(10)}, "object, a backup"),
    "a loose mask and an object's on one frame": ({"0": box(0), "1/0": box(35)}, "same frame"),
    "masks too deep": ({"1/0": box(0), "1/more/10": box(10)}, "too deep"),
    "a mask outside the clip's folder": ({"0": box(0), "../00010.png": box(10)}, "outside"),
}


@pytest.mark.parametrize("case", NEVER)
def test_no_mask_is_misread_or_passed_over(tmp_path, case):
    masks, cause = NEVER[case]
    assert cause in refused(*check(boxes(tmp_path, masks)))


@pytest.mark.parametrize("name", ["00010.json", "00010.pgn", "00010", "all.mp4"])
def test_a_mask_in_another_format_is_not_passed_over(tmp_path, name):
    boxes(tmp_path, {"00000": box(0)})
    for harmless in ("00000.json", "00000.png.bak", "labelmap.txt", "Thumbs.db"):
        (tmp_path / "masks/cat" / harmless).write_text("{}")
    run(*check(tmp_path))
    (tmp_path / "masks/cat" / name).write_text("{}")
    assert f"{name}: among masks, but not pictures" in refused(*check(tmp_path))


def test_a_folder_of_frames_with_masks_that_were_numbered_anew(tmp_path):
    for index in range(31):
        save(tmp_path / f"videos/cat/{index:05d}.jpg", painted(box(index)))
    for number, index in enumerate(TENTHS, 1):
        save(tmp_path / f"masks/cat/{number:05d}.png", box(index))
    state(tmp_path, refused(*check(tmp_path)), "cat/numbering: from 1 every 10")
    np.testing.assert_equal(found(tmp_path), TRUE)


@pytest.mark.parametrize("recipe", ["guided", "paper"])
def test_objects_on_other_frames_are_each_carried_from_their_own(tmp_path, recipe):
    data = boxes(
        tmp_path / "data", {"1/00000": box(0), "2/00010": np.roll(box(50), 22, 0)}, length=12
    )
    run("label", data, "--out", tmp_path / "out", "--recipe", recipe, *QUICK)
    labels = [load(tmp_path / f"out/cat/{index:05d}.png") for index in range(12)]
    assert (labels[0] >= box(0)).all()
    assert (labels[10] >= np.roll(box(50), 22, 0)).all()
    for label, index in zip(labels, range(12 * (recipe == "guided")), strict=False):
        assert label[30, 15 + index] > 128 < label[52, 65]
    assert not (tmp_path / "out/.cache").exists()
    for command in (
        ("train", "--data", data, "--out", tmp_path / "run", *QUICK),
        ("label", data, "--every", 2, "--out", tmp_path / "run", *QUICK),
        ("evaluate", tmp_path / "out", "--truth", data),
    ):
        message = refused(*command)
        assert "cannot be merged" in message
    state(data, message, "cat/missing_objects: absent")
    np.testing.assert_equal(found(data), {0: box(0), 10: np.roll(box(50), 22, 0)})


def test_every_command_follows_the_numbering(tmp_path):
    data = boxes(tmp_path / "data", {f"{i + 1:05d}": box(i) for i in TENTHS})
    (data / "ugpl.yaml").write_text("numbering: from 1")
    run("frames", data / "videos/cat.mp4", "--out", tmp_path / "frames")
    assert sorted(visible(tmp_path / "frames")) == sorted(visible(data / "masks"))
    run("label", data, "--out", tmp_path / "out", *QUICK)
    np.testing.assert_array_equal(load(tmp_path / "out/cat/00010.png"), box(10))
    for index in range(31):
        save(tmp_path / f"maps/cat/{index:05d}.png", box(index))
    for truth in (data, data / "masks"):
        assert (
            json.loads(run("evaluate", tmp_path / "maps", "--truth", truth, "--json")[0])["mae"]
            == 0
        )

    (data / "ugpl.yaml").write_text("numbering: from 1 every 10")
    assert "no name for frame 5" in refused("frames", data, "--every", 5, "--out", tmp_path / "b")


def test_another_statement_is_other_masks(tmp_path):
    data, out = boxes(tmp_path / "data", {"1": box(0), "5": box(4)}, length=7), tmp_path / "out"
    (data / "ugpl.yaml").write_text("numbering: as named")
    run("label", data, "--out", out, *QUICK)
    (data / "ugpl.yaml").write_text("numbering: from 1")
    assert "masks have changed" in run("label", data, "--out", out, *QUICK)[1]
    np.testing.assert_array_equal(load(out / "cat/00004.png"), box(4))


def test_stills_and_other_tools_labels_have_the_file_too(clips, tmp_path):
    data = shutil.copytree(clips, tmp_path / "data")
    shutil.copytree(data / "masks", data / "labels")
    for path in (*data.glob("stills/masks/*"), *data.glob("labels/*/*")):
        save(path, 255 - load(path))
    state(data, refused(*check(data / "stills")), "object: black")
    command = ("train", "--data", data, "--every", 3, "--stills", data / "stills", *QUICK)
    command += ("--labels", data / "labels", "--until", "labels", "--out", tmp_path / "run")
    assert "look inverted" in refused(*command)
    (data / "labels/ugpl.yaml").write_text("object: black")
    run(*command)
    name = "train-00/00001.png"
    np.testing.assert_array_equal(
        load(tmp_path / "run/labels" / name), load(clips / "masks" / name)
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("UGPL.yml", b"\xef\xbb\xbf\r\nObject: Black  \r\n\r\n"),
        ("ugpl.yaml.txt", "Cat/object: black # dark".encode("utf-16")),
        ("ugpl.yaml", b"object: white\ncat.mp4:\n  object: 'black'"),
        ("ugpl.yaml", b"cat\\object: not FFFFFF"),
    ],
)
def test_the_file_as_people_save_it(tmp_path, name, content):
    (boxes(tmp_path, {"0": 255 - box(0)}) / name).write_bytes(content)
    np.testing.assert_equal(found(tmp_path), FIRST)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("object:black", "a space after the colon"),
        ("objekt: black", "unknown setting 'objekt'"),
        ("object: #ff0000", "object cannot be ''"),
        ("numbering: from 1 every 0", "numbering cannot be"),
        ("kat/object: black", "no clip is named 'kat'"),
        ("object: black\nObject: white", "set twice"),
    ],
)
def test_a_bad_file_says_why_to_every_command(tmp_path, content, cause):
    (boxes(tmp_path, {"0": box(0)}, length=2) / "ugpl.yaml").write_text(content)
    assert cause in refused(*check(tmp_path))
    assert cause in refused("frames", tmp_path, "--out", tmp_path / "out")


@given(st.text(st.sampled_from("a7 :#'\"-[{*&猫.,"), min_size=1, max_size=8).filter(str.strip))
def test_the_line_can_be_pasted_whatever_the_clips_name(tmp_path_factory, name):
    root = tmp_path_factory.mktemp("names")
    question = ConventionsFile(root).of(name).question("blank", {"so": "undrawn"})
    (root / "ugpl.yaml").write_text(question.split("`")[1], "utf-8")
    assert ConventionsFile(root).of(name).blank == "undrawn"
