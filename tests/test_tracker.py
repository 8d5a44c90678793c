"""`ugpl label` with the tracker: objects, corrections and pages. Its head here follows flow."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ugpl
from tests.little import SETTINGS
from tests.support import (
    QUICK,
    contents,
    in_palette,
    load,
    overlap,
    pair_of,
    refused,
    run,
    save,
    two_objects,
)
from ugpl.data.objects import folder_of, name_of
from ugpl.formats import checkpoint
from ugpl.models.tracker import gaps
from ugpl.models.tracker.following import exclusive
from ugpl.models.tracker.thin_parts import thin_parts_of, with_thin_parts

COLOURS = np.array([[0, 0, 0], [250, 30, 30], [20, 90, 240]], np.uint8)


def white(inside):
    return inside * np.uint8(255)


@pytest.fixture(scope="module")
def labelled(tracker, tmp_path_factory):
    root = tmp_path_factory.mktemp("labelled")
    for index in (0, 10, 20):
        save(root / f"data/masks/pair/{index:05d}.png", in_palette(pair_of(index)))
    run(
        "label",
        two_objects(root / "data"),
        "--out",
        root / "out",
        "--overlay",
        "--cutouts",
        *tracker,
    )
    return root


@pytest.fixture
def again(labelled, tracker, tmp_path):
    """Label a copy once more, and return the names of the files that were written."""
    shutil.copytree(labelled, tmp_path, dirs_exist_ok=True)

    def label(*more):
        before = {x: x.stat().st_mtime_ns for x in tmp_path.glob("out/pair/**/*.*")}
        run(*label.command, *more)
        after = {x: x.stat().st_mtime_ns for x in tmp_path.glob("out/pair/**/*.*")}
        return {
            str(x.relative_to(tmp_path / "out/pair")) for x in after if after[x] != before.get(x)
        }

    label.command = "label", tmp_path / "data", "--out", tmp_path / "out", *tracker
    return label


def frames_in(names):
    return {int(Path(x).stem) for x in names if x.endswith(".png")}


def require_both_objects(folder, names=("1", "2")):
    assert sorted(x.name for x in (folder / "objects").iterdir()) == sorted(names)
    for index in range(21):
        each = [load(folder / f"objects/{x}/{index:05d}.png") for x in names]
        assert not np.minimum(*each).any()
        np.testing.assert_array_equal(np.maximum(*each), load(folder / f"{index:05d}.png"))
        assert min(overlap(x > 127, pair_of(index) == n) for n, x in enumerate(each, 1)) > 0.6


def test_each_object_keeps_its_identity(labelled):
    require_both_objects(labelled / "out/pair")
    np.testing.assert_array_equal(load(labelled / "out/pair/00010.png"), white(pair_of(10) > 0))


def soft(owners):
    large = COLOURS[owners].repeat(4, 0).repeat(4, 1)
    return cv2.resize(np.roll(large, (1, 1), (0, 1)), (128, 96), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize(
    ("saved", "suffix", "names"),
    [
        (lambda i, x: x, "png", ("1", "2")),
        (lambda i, x: x * np.uint8(100), "png", ("100", "200")),
        (lambda i, x: COLOURS[x], "png", ("fa1e1e", "145af0")),
        (lambda i, x: soft(x), "png", ("fa1e1e", "145af0")),
        (lambda i, x: np.dstack([COLOURS[x], white(x > 0)]), "png", ("fa1e1e", "145af0")),
        (lambda i, x: in_palette(x).convert("RGB") if i else in_palette(x), "png", ("1", "2")),
        (lambda i, x: in_palette(x) if i else x, "png", ("1", "2")),
        (lambda i, x: COLOURS[x], "jpg", None),
    ],
)
def test_objects_in_any_encoding(tracker, tmp_path, saved, suffix, names):
    for index in (0, 10, 20):
        save(tmp_path / f"masks/pair/{index}.{suffix}", saved(index, pair_of(index)))
    run("label", two_objects(tmp_path), "--out", tmp_path / "out", *tracker)
    found = sorted((x.name for x in tmp_path.glob("out/pair/objects/*")), reverse=True)
    require_both_objects(tmp_path / "out/pair", names or found)


def test_one_object_in_several_paints_is_one(tracker, tmp_path):
    for index, paint in ((0, [255] * 3), (10, [255, 0, 0]), (20, [1] * 3)):
        save(
            tmp_path / f"masks/pair/{index}.png", (pair_of(index) == 1)[..., None] * np.uint8(paint)
        )
    run("label", two_objects(tmp_path), "--out", tmp_path / "out", *tracker)
    assert len(list((tmp_path / "out/pair").iterdir())) == 21


def test_objects_on_frames_of_their_own(tracker, tmp_path):
    for number, name, frames in ((1, "cat", (0, 20)), (2, "Ball 2", (10,))):
        for index in frames:
            save(tmp_path / f"masks/pair/{name}/{index}.png", white(pair_of(index) == number))
    run("label", two_objects(tmp_path), "--out", tmp_path / "out", *tracker)
    require_both_objects(tmp_path / "out/pair", ("cat", "Ball 2"))


def test_a_white_mask_among_coloured_ones_is_refused(again, tmp_path):
    save(tmp_path / "data/masks/pair/00005.png", white(pair_of(5) > 0))
    assert "which object is which" in refused(*again.command)


def test_nothing_is_done_twice(again):
    assert again("--overlay", "--cutouts") == set()


def test_a_new_mask_renews_its_gaps_and_views_as_a_fresh_run_would(again, tracker, tmp_path):
    save(tmp_path / "data/masks/pair/00015.png", in_palette(pair_of(15)))
    written = again()
    assert (
        frames_in(written) == {*range(11, 20)} and {"overlay.mp4", "cutouts/00015.png"} <= written
    )
    run("label", tmp_path / "data", "--out", tmp_path / "fresh", "--overlay", "--cutouts", *tracker)
    assert contents(tmp_path / "fresh/pair") == contents(tmp_path / "out/pair")
    assert (
        not list(tmp_path.glob("out/doubt-*"))
        and "00015" not in (tmp_path / "out/doubt.csv").read_text()
    )


@pytest.mark.parametrize("edited", ["objects/1/00005.png", "00005.png"])
def test_an_edited_label_is_a_mask_and_stays(again, tmp_path, edited):
    path, folder = tmp_path / "out/pair" / edited, tmp_path / "out/pair"
    label = load(path).copy()
    label[4:10, 15:39] = 255
    content = save(path, np.dstack([label] * 3)).read_bytes()
    assert frames_in(again()) == {*range(1, 10)} and again() == set()
    assert path.read_bytes() == content
    for name in ("00005.png", "objects/1/00005.png", "objects/1/00004.png"):
        assert load(folder / name, "L")[5:9, 18:34].mean() > 200
    assert (
        "00005"
        in json.loads((tmp_path / "out/.ugpl.json").read_text())["sequences"]["pair"]["given"]
    )
    path.unlink()  # which takes the edit back
    again()
    assert not load(folder / "00004.png")[:7].any()


def test_a_label_that_was_only_saved_again_is_no_edit(again, tmp_path):
    path = tmp_path / "out/pair/00005.png"
    save(path, load(path, "RGB"))
    err = run(*again.command)[1]
    assert "edited" not in err and "0 are to do" in err


def test_an_edit_against_a_new_mask_is_refused(again, tmp_path):
    save(tmp_path / "out/pair/objects/1/00005.png", white(pair_of(9) == 1))
    save(tmp_path / "data/masks/pair/00005.png", in_palette(pair_of(5)))
    before = contents(tmp_path)
    assert "Remove the one that is wrong" in refused(*again.command)
    assert contents(tmp_path) == before


def test_a_users_own_views_and_pages_stay(again, tmp_path):
    own = [
        tmp_path / "out" / x for x in ("pair/overlay.mp4", "pair/cutouts/00015.png", "doubt.csv")
    ]
    for path in own:
        path.write_text("mine")
    save(tmp_path / "data/masks/pair/00015.png", in_palette(pair_of(15)))
    again("--overlay")
    assert [x.read_text() for x in own] == ["mine"] * 3 and (tmp_path / "out/doubt-2.csv").exists()


def test_a_removed_object_leaves_only_its_edits(again, tmp_path):
    kept = save(tmp_path / "out/pair/objects/2/00003.png", white(pair_of(0) == 2))
    for index in (0, 10, 20):
        save(tmp_path / f"data/masks/pair/{index:05d}.png", white(pair_of(index) == 1))
    again()
    assert list(tmp_path.glob("out/pair/objects/*/*")) == [kept]
    assert not load(tmp_path / "out/pair/cutouts/00003.png")[50:].any()


def test_a_kill_among_the_moves_makes_no_label_an_edit(again, tmp_path, monkeypatch):
    save(tmp_path / "data/masks/pair/00015.png", in_palette(pair_of(15)))
    moved, move = [], Path.replace

    def dying(path, target):
        moved.append(target)
        return move(path, target) if len(moved) < 9 else 1 / 0

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", dying)
        again()
    assert "edited" not in run(*again.command)[1]
    require_both_objects(tmp_path / "out/pair")


def test_python_gives_the_commands_labels(labelled, tracker):
    labeler = ugpl.load(tracker[1], "torch", "cpu", "fp32", trunk=tracker[3])
    frames, folder = (
        list(ugpl.read_frames(labelled / "data/videos/pair.mp4")),
        labelled / "out/pair",
    )
    union = labeler.label(frames, {i: pair_of(i) for i in (0, 10, 20)})
    each = labeler.label_objects(
        frames, {x: {i: pair_of(i) == int(x) for i in (0, 10, 20)} for x in "12"}
    )
    np.testing.assert_array_equal(union[7], load(folder / "00007.png"))
    np.testing.assert_array_equal(each["2"][7], load(folder / "objects/2/00007.png"))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["mindspore", "onnx"])
def test_every_engine_gives_the_same_labels(labelled, tracker, tmp_path, engine):
    run("label", labelled / "data", "--out", tmp_path, *tracker, "--backend", engine)
    for path in labelled.glob("out/pair/*.png"):
        assert np.abs(load(path).astype(int) - load(tmp_path / "pair" / path.name)).mean() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["onnx", "mindir", "pth", "ckpt"])
def test_it_is_exported_and_converted(tracker, tmp_path, suffix):
    target = tmp_path / f"a.{suffix}"
    if suffix in ("onnx", "mindir"):
        assert "within" in run("export", tracker[1], target, "--trunk", tracker[3])[0]
    else:
        run("convert", tracker[1], target)
        run("convert", target, tmp_path / "b.safetensors")
        assert (tmp_path / "b.safetensors").read_bytes() == tracker[1].read_bytes()


def test_tuning_leaves_a_labeler_that_the_folder_goes_on_with(again, tracker, tmp_path):
    assert frames_in(again("--tune", "--labeler.steps", 2)) == {*range(21)} - {0, 10, 20}
    tuned, start = (
        checkpoint.load(x, "labeler") for x in (tmp_path / "out/labeler.safetensors", tracker[1])
    )
    assert (tuned.weights["logit.weight"] != start.weights["logit.weight"]).any()
    _, err = run("label", tmp_path / "data", "--out", tmp_path / "out", "--tune", *tracker[2:])
    assert "tuned already" in err and "0 are to do" in err
    assert not [x for x in (tmp_path / "out").iterdir() if x.is_dir() and x.name != "pair"]


def test_train_takes_it_as_it_is_and_scores_no_mask_that_it_learnt(clips, tracker, tmp_path):
    sizes = [x for name, value in SETTINGS.items() for x in (f"--{name}", value)]
    command = "train", *QUICK, "--model", "dino", *tracker[2:], *sizes, "--labeler.kind", "tracker"
    run(
        *command,
        "--data",
        clips,
        "--init",
        tracker[1],
        "--until",
        "labeler",
        "--out",
        tmp_path / "a",
    )
    learnt = tmp_path / "a/labeler.safetensors"
    copy = shutil.copytree(clips, tmp_path / "copy")
    for frame in copy.glob("videos/*/*"):  # the same footage in other bytes
        frame.write_bytes(frame.read_bytes() + b"\0")
    for name, weights, scored in (("b", tracker[1], True), ("c", learnt, False)):
        more = "--labeler.steps", 0, "--every", 3, "--until", "labels", "--out", tmp_path / name
        assert (
            "Pseudo labels" in run(*command, "--data", copy, "--init", weights, *more)[0]
        ) == scored
        kept = checkpoint.load(tmp_path / name / "labeler.safetensors", "labeler").weights
        assert all(
            (x == kept[k]).all() for k, x in checkpoint.load(weights, "labeler").weights.items()
        )


def test_a_video_alone_gets_the_layout(labelled, tmp_path):
    message = refused("label", labelled / "data/videos/pair.mp4", "--out", tmp_path / "out")
    assert "DATA/videos/pair.mp4" in message and "DATA/masks/pair/" in message


def test_far_before_a_mask_frames_do_not_wait(tracker, tmp_path, monkeypatch):
    monkeypatch.setattr(gaps, "HELD", 4)
    save(tmp_path / "masks/pair/20.png", white(pair_of(20) == 1))
    run("label", two_objects(tmp_path), "--out", tmp_path / "out", *tracker)
    found = [load(tmp_path / f"out/pair/{i:05d}.png").any() for i in range(21)]
    assert found == [False] * 16 + [True] * 5  # this head cannot search


@given(st.sets(st.integers(0, 600), min_size=1), st.integers(1, 300), st.randoms())
def test_gaps_cover_each_bare_frame_once(masked, more, random):
    masked, length = sorted(masked), max(masked) + more
    found, shown = gaps.gaps_of(masked, length), [x for x in masked if random.random() < 0.6]
    assert sorted(masked + [i for x in found for i in x.frames]) == [*range(length)]
    for gap in found:
        assert gap.frames.start <= gap.turn <= gap.frames.stop <= gap.turn + gaps.HELD
        assert {*gap.ends} & {*shown} <= {*gap.references(shown)} <= {*shown}


@given(st.integers(0, 99), st.integers(2, 4), st.sets(st.integers(0, 1)))
def test_no_pixel_has_two_owners_and_none_is_lost(seed, count, drawn):
    labels = list(np.random.default_rng(seed).choice(np.uint8([0, 90, 200, 255]), (count, 8, 8)))
    owned = np.array(exclusive(labels, drawn))
    assert ((owned > 0).sum(0) <= 1).all() and (owned.max(0) >= np.max(labels, 0)).all()
    assert len(drawn) != 1 or owned[min(drawn)][labels[min(drawn)] > 127].all()


@given(
    st.text(
        st.sampled_from("./\\%2eE a\x00é") | st.characters(codec="utf-8"), min_size=1, max_size=30
    )
)
def test_any_name_is_one_visible_folder(name):
    _, folder = Path(folder_of(name)).parts
    assert not folder.startswith(".") and name_of(Path(folder)) == name


def test_lost_thin_parts_move_with_the_body_and_found_ones_are_not_doubled():
    mask = np.zeros((480, 854), np.uint8)
    mask[300:360, 400:460] = 255
    assert thin_parts_of(mask, (854, 480)) is None
    body, mask[100:300, 430:432] = np.roll(mask, 40, 1), 255
    sources = [(thin_parts_of(mask, (854, 480)), 1.0)]
    label = with_thin_parts(body, sources)
    assert label[110:290, 470].min() > 60 and not label[:295, :465].any()
    body[100:300, 450:452] = 255
    np.testing.assert_array_equal(with_thin_parts(body, sources), body)


def test_an_edit_takes_its_pixels_from_another_objects_mask(again, tmp_path):
    path = tmp_path / "out/pair/objects/2/00010.png"
    save(path, np.maximum(load(path), white(pair_of(14) == 1) // 3))
    again()
    assert not np.minimum(load(path), load(tmp_path / "out/pair/objects/1/00010.png")).any()


@pytest.mark.slow
def test_withheld_masks_are_scored_in_int8_too(labelled, tracker, tmp_path):
    more = "--every", 2, "--precision", "int8"
    out, err = run("label", labelled / "data", "--out", tmp_path, *tracker[:4], *more)
    assert "int8" in err and "(1 frames" in out
    assert json.loads((tmp_path / "scores.json").read_text())["labels"]["s"] > 0.7
