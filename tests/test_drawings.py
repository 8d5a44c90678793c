"""Masks from labelme, CVAT and Roboflow are read as the same masks in PNG are."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

from tests.support import load, noise, pair_of, read_through, refused, run, save, two_objects
from ugpl.data.objects import objects_of

NAMES = {1: "cat", 2: "ball"}


def corners(index, number, inclusive):
    rows, columns = np.nonzero(pair_of(index) == number)
    left, top, right, bottom = map(int, (columns.min(), rows.min(), columns.max(), rows.max()))
    right, bottom = right + (not inclusive), bottom + (not inclusive)
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def dump(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, ensure_ascii=False), encoding)


def labelme(index, kind="polygon", names=NAMES):
    shapes = []
    for number, name in names.items():
        points, picture = corners(index, number, True), io.BytesIO()
        Image.new("L", tuple(np.ptp(points, 0) + 1), 1).save(picture, "PNG")
        shape = {
            "label": name,
            "points": points if kind == "polygon" else points[::2],
            "group_id": None,
        }
        shapes.append(
            shape | {"shape_type": kind, "mask": base64.b64encode(picture.getvalue()).decode()}
        )
    return {"shapes": shapes, "imagePath": f"{index:05d}.png", "imageHeight": 96, "imageWidth": 128}


def outline(index, number, kind):
    inside = pair_of(index) == number
    if kind == "polygon":
        return [np.ravel(corners(index, number, False)).tolist()]
    if kind == "packed":
        return {
            "size": [96, 128],
            "counts": coco.encode(np.asfortranarray(inside, "u1"))["counts"].decode(),
        }
    changes = np.flatnonzero(np.diff(inside.T.ravel(), prepend=False))
    return {"size": [96, 128], "counts": np.diff([0, *changes, inside.size]).tolist()}


def exported(kind="polygon", name="frame_{:06d}.PNG"):
    """Every frame is listed, and three have shapes."""
    return {
        "categories": [{"id": n, "name": x} for n, x in NAMES.items()],
        "images": [
            {"id": i + 1, "file_name": name.format(i), "width": 128, "height": 96}
            for i in range(21)
        ],
        "annotations": [
            {
                "id": 2 * i + n,
                "image_id": i + 1,
                "category_id": n,
                "segmentation": outline(i, n, kind),
            }
            for i in (0, 10, 20)
            for n in NAMES
        ],
    }


@pytest.fixture
def data(tmp_path):
    return two_objects(tmp_path / "data")


def require_the_masks(data, names=NAMES):
    (clip,) = read_through(data)
    objects = objects_of(clip)
    assert list(clip.masks) == [0, 10, 20] and objects.keys() == {*names.values()}
    for index, mask in clip.masks.items():
        np.testing.assert_array_equal(mask.read() > 0, pair_of(index) > 0)
        for number, name in names.items():
            np.testing.assert_array_equal(objects[name][index].read() > 0, pair_of(index) == number)


@pytest.mark.parametrize(
    ("kind", "encoding"), [("polygon", "utf-8"), ("rectangle", "utf-8-sig"), ("mask", "utf-16")]
)
def test_labelme_with_its_frames_beside_it(data, kind, encoding):
    for index in (0, 5, 10, 15, 20):
        save(data / f"masks/pair/{index:05d}.png", noise(128, 96))
    for index in (0, 10, 20):
        dump(data / f"masks/pair/{index:05d}.json", labelme(index, kind), encoding)
    dump(data / "masks/pair/00005.JSON", labelme(5, names={}))
    require_the_masks(data)


def test_labelme_among_the_frames(tmp_path):
    for index in range(21):
        save(tmp_path / f"videos/pair/{index}.jpg", noise(128, 96))
    for index in (0, 10, 20):
        dump(tmp_path / f"videos/pair/{index}.json", labelme(index))
    require_the_masks(tmp_path)


@pytest.mark.parametrize(
    ("kind", "name", "file"),
    [
        ("polygon", "frame_{:06d}.PNG", "pair/annotations/instances_default.json"),
        ("runs", "frame_{:06d}.PNG", "instances_default.json"),
        ("packed", "pair\\{:05d}.png", "annotations/all.json"),
        (
            "polygon",
            "{:05d}_png.rf.0a1b2c3d4e5f60718293a4b5c6d7e8f9.jpg",
            "pair/train/_annotations.coco.json",
        ),
    ],
)
def test_coco_as_the_tools_export_it(data, kind, name, file):
    dump(data / "masks" / file, exported(kind, name))
    require_the_masks(data)


def test_tracks_of_one_category_are_objects(data):
    content = exported()
    for x in content["annotations"]:
        x |= {"attributes": {"track_id": x["category_id"]}, "category_id": 1}
    dump(data / "masks/pair.json", content)
    require_the_masks(data, {1: "cat-1", 2: "cat-2"})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"segmentation": []}, "no outline"),
        ({"segmentation": [[0, 0, 1e12, 5, 9, 9]]}, "far outside"),
        ({"segmentation": {"size": [96, 128], "counts": [5, 5]}}, "do not fill"),
        ({"segmentation": {"size": [9, 9], "counts": [40, 41]}}, "another size"),
        ({"image_id": 99}, "lacks 99"),
    ],
)
def test_a_bad_annotation_is_named(data, tracker, tmp_path, change, cause):
    content = exported()
    content["annotations"][0] |= change
    dump(data / "masks/pair.json", content)
    message = refused("label", data, "--out", tmp_path / "out", *tracker)
    assert cause in message and "pair.json" in message and not (tmp_path / "out").exists()


def test_a_file_that_could_be_either_clips_is_refused(data, tracker, tmp_path):
    dump(two_objects(data, clip="other") / "masks/all.json", exported())
    assert "which clip" in refused("label", data, "--out", tmp_path / "out", *tracker)


def test_names_stay_text_and_inside_the_folder(data, tracker, tmp_path):
    names = {1: "../../../up", 2: "<b>=1+1</b>: 猫"}
    for index in (0, 10, 20):
        dump(data / f"masks/pair/{index}.json", labelme(index, names=names))
    run("label", data, "--out", tmp_path / "a/labels", *tracker)
    run(
        "render",
        tmp_path / "a/labels",
        "--source",
        data,
        "--as",
        "coco",
        "--out",
        tmp_path / "a/coco",
    )
    assert {x.name for x in (*tmp_path.iterdir(), *tmp_path.glob("a/*"))} == {
        "a",
        "data",
        "labels",
        "coco",
    }
    assert [load(x).any() for x in tmp_path.glob("a/labels/pair/objects/*/00003.png")] == [True] * 2
    assert "<b>" not in (tmp_path / "a/labels/doubt.html").read_text()
    categories = json.loads((tmp_path / "a/coco/annotations.json").read_text())["categories"]
    assert {x["name"] for x in categories} == {*names.values()}
