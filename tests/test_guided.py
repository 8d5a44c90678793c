"""The `guided` recipe, and labelling in rounds."""

import base64
import csv
import io
import json
import re
import shutil
from unittest import mock

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ugpl
from tests.support import (
    QUICK,
    contents,
    disc,
    load,
    noise,
    refused,
    results,
    rows,
    run,
    save,
    unscored,
)
from ugpl.arrays import _ArrayClip, _ArrayMask
from ugpl.data import generated
from ugpl.data.images import network_input
from ugpl.data.painting import tinted
from ugpl.formats import checkpoint
from ugpl.models.guided import focus, priors
from ugpl.models.guided.task import GuidedTask, sharpened
from ugpl.models.registry import preset
from ugpl.reports.doubt import doubt_of
from ugpl.training.schedule import total_steps
from ugpl.training.settings import make_config


def scene(seed, length):
    drawn = generated.Scene(np.random.default_rng(seed))
    return [drawn.render(time) for time in range(length)]


def clip_of(shots, masked):
    masks = {i: _ArrayMask(shots[i][1], "") for i in sorted(masked)}
    return _ArrayClip("a", None, masks=masks, length=len(shots), frames=[x for x, _ in shots])


def overlap(prior, mask):
    found = np.kron(mask, np.ones((3, 3)))[::2, ::2] > 128  # at the flow's size
    return (found & (prior > 128)).sum() / (found | (prior > 128)).sum()


def label(data, out, *more):
    return "label", data, "--out", out, "--every", 3, *QUICK, *more


@pytest.fixture(scope="module")
def labelled(clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("labelled")
    run(*label(clips, out))
    return out


SHOT = scene(0, 9)


@settings(max_examples=15)
@given(
    st.integers(1, 9).flatmap(
        lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=1))
    )
)
def test_every_frame_gets_one_prior_at_any_spacing(spacing):
    length, masked = spacing
    clip = clip_of(SHOT[:length], masked)
    bare, given = list(priors.unmasked_priors(clip, 64)), list(priors.masked_priors(clip, 64))
    assert sorted(index for index, _, _ in given) == sorted(masked)
    assert sorted(index for index, _, _ in bare + given) == list(range(length))
    for index, frame, prior in bare + given:
        np.testing.assert_array_equal(frame, SHOT[index][0])
        assert overlap(prior, SHOT[index][1]) > 0.55


def test_a_training_prior_never_sees_its_own_mask():
    changed = [(frame, 0 * mask if i == 4 else mask) for i, (frame, mask) in enumerate(SHOT)]
    one, other = (
        {i: x for i, _, x in priors.masked_priors(clip_of(shot, (0, 4, 8)), 64)}
        for shot in (SHOT, changed)
    )
    np.testing.assert_array_equal(one[4], other[4])
    assert not other[8].any()


def test_no_mask_crosses_a_cut():
    shots = SHOT[:2] + scene(1, 6)
    for index, _, prior in priors.unmasked_priors(clip_of(shots, (0, 7)), 64):
        assert overlap(prior, shots[index][1]) > 0.6
    after_the_cut = [x for i, _, x in priors.unmasked_priors(clip_of(shots, (0,)), 64) if i > 1]
    assert not np.any(after_the_cut)


def test_an_object_that_leaves_and_returns():
    ground, skin = (cv2.resize(noise(32, 24, seed), (128, 96)) for seed in (0, 1))
    places = [*range(30, -31, -6), *range(-30, 31, 6)]
    shots = []
    for x in places:
        mask = disc(128, 96, x, 48, 18)
        shots.append((np.where(mask[..., None], np.roll(skin, x, 1) // 2, ground), mask))
    for index, _, prior in priors.unmasked_priors(clip_of(shots, (0, 10, 21)), 64):
        if places[index] >= 12:
            assert overlap(prior, shots[index][1]) > 0.6
        elif not shots[index][1].any():
            assert (prior > 128).mean() < 0.01


@settings(max_examples=15)
@given(st.sets(st.integers(0, 29), min_size=1, max_size=3))
def test_far_from_its_mask_a_label_is_carried_in_its_place(masked):
    ground, mask = noise(32, 24), np.full((24, 32), 255, np.uint8)
    clip = clip_of([(ground, mask)] * 30, masked)

    def halved(frame, prior):
        return np.full_like(mask, prior.max() // 2)

    def carried(distance):
        return 255 >> sum(renewal < distance for renewal in (10, 15, 20))

    for index, _, prior in priors.unmasked_priors(clip, 16, halved):
        earlier = [index - i for i in masked if i < index]
        later = [i - index for i in masked if i > index]
        sides = [min(side) for side in (earlier, later) if side]
        expected = np.average([carried(x) for x in sides], weights=[x**-2 for x in sides])
        assert prior == pytest.approx(expected, abs=1)


def test_a_guess_after_a_cut_is_not_carried():
    clip = clip_of(SHOT[:2] + scene(1, 1) * 12, (0,))
    guessed = priors.unmasked_priors(clip, 64, lambda frame, _: np.full_like(frame[..., 0], 255))
    assert not np.any([prior for index, _, prior in guessed if index > 1])


@pytest.mark.slow
def test_the_frameworks_agree_on_a_long_way_from_one_mask(labelled):
    shots = scene(0, 13)
    frames, masks = [frame for frame, _ in shots], {0: shots[0][1]}
    ours, theirs = (
        np.array(list(ugpl.load(labelled / "labeler.safetensors", name).label(frames, masks)), int)
        for name in ("torch", "mindspore")
    )
    assert (ours[-1] > 128).any()
    assert np.abs(ours - theirs).mean() < 0.1


def test_a_label_is_the_sharpened_mean_of_both_ways_round():
    def lopsided(frame, prior):
        return prior / np.float32(255) * np.linspace(0.5, 1, prior.shape[-1], dtype="f4")

    still = [(np.zeros((96, 128, 3), np.uint8), disc(128, 96, 64, 48, 30))] * 2
    label = dict(GuidedTask(preset("tiny")).run(lambda _: lopsided, clip_of(still, (0,))))[1]
    assert label[48, 44] == label[48, 84] == round(255 * sharpened(0.75))
    assert 0.75 < sharpened(0.75) == pytest.approx(1 - sharpened(0.25))


@settings(max_examples=8)
@given(st.sets(st.integers(0, 26), min_size=1, max_size=3), st.integers(1, 9))
def test_a_gap_in_pieces_and_on_disk_gives_the_same_priors(masked, piece):
    clip = clip_of(SHOT + SHOT[::-1] + SHOT, masked)

    def refine(frame, prior):
        return cv2.resize(prior, frame.shape[1::-1]) // 2 + frame[..., 0] // 2

    whole = list(priors.unmasked_priors(clip, 32, refine))
    assert [index for index, _, _ in whole] == sorted(set(range(27)) - masked)
    with mock.patch.multiple(priors, HELD_BYTES=1, PIECE=piece):
        np.testing.assert_equal(list(priors.unmasked_priors(clip, 32, refine)), whole)


@given(
    st.integers(20, 300), st.integers(20, 300), st.floats(0, 1), st.floats(0, 1), st.integers(0, 60)
)
def test_the_box_holds_the_object_and_goes_back_in_its_place(width, height, x, y, radius):
    mask = disc(width, height, x * width, y * height, radius)
    box = focus.box_around(mask, (width, height))
    assert all(0 <= edge <= 1 for edge in box)
    back = focus.pasted(network_input(mask, 600, box) / np.float32(255), box, (width, height))
    np.testing.assert_array_equal(back > 127, mask > 0)


@given(st.integers(0, 999), st.sampled_from([0, 9, 200]))
def test_a_crops_frame_and_mask_stay_together(seed, radius):
    mask = disc(90, 50, radius=radius)
    frame, prior, target = focus.training_crop(
        np.random.default_rng(seed), np.dstack([mask] * 3), mask, mask, 64
    )
    np.testing.assert_array_equal(frame[:1], target)
    assert (prior.shape, prior.dtype) == ((1, 48, 48), np.uint8)


def test_few_masks_take_few_steps_unless_the_steps_are_given():
    usual, given = (
        make_config(x, model="small", recipe="guided").labeler for x in ({}, {"labeler.steps": 70})
    )
    assert [total_steps(usual, n) for n in (1, 25, 400)] == [usual.steps / 5, *[usual.steps] * 2]
    assert total_steps(given, 1) == 70


def test_label_is_guided_by_default_and_good_from_the_start(clips, labelled):
    assert checkpoint.load(labelled / "labeler.safetensors", "labeler").recipe == "guided"
    assert json.loads((labelled / "scores.json").read_text())["labels"]["s"] > 0.85
    frames, masks = (
        [load(x) for x in sorted(clips.glob(f"{kind}/train-00/*"))] for kind in ("videos", "masks")
    )
    found = ugpl.load(labelled / "labeler.safetensors").label(
        frames, {i: masks[i] for i in (0, 3, 6)}
    )
    np.testing.assert_array_equal(found, [load(x) for x in sorted(labelled.glob("train-00/*"))])


def test_withheld_masks_change_nothing(clips, labelled, tmp_path):
    data = shutil.copytree(clips, tmp_path / clips.name)
    for path in data.glob("masks/*/0000[1245].png"):
        save(path, load(path)[::-1])
    run(*label(data, tmp_path / "out"))
    assert unscored(tmp_path / "out") == unscored(labelled)
    assert (tmp_path / "out/doubt.csv").read_bytes() == (labelled / "doubt.csv").read_bytes()


@pytest.mark.slow
def test_either_framework_labels_converts_and_exports(clips, labelled, tmp_path, backend):
    suffixes = {"torch": (".pth", ".onnx"), "mindspore": (".ckpt", ".mindir")}[backend.name]
    converted, exported = (tmp_path / f"labeler{suffix}" for suffix in suffixes)
    run("convert", labelled / "labeler.safetensors", converted)
    converted.with_name(f"{converted.name}.json").unlink()  # so that its keys must tell
    run("export", converted, exported)
    run(
        "label",
        clips,
        "--every",
        3,
        "--weights",
        converted,
        "--out",
        tmp_path,
        "--backend",
        backend.name,
    )
    for path in labelled.glob("*/*.png"):
        assert np.abs(np.int16(load(tmp_path / path.relative_to(labelled))) - load(path)).max() <= 1
    assert "no names" in refused(
        "convert", converted, tmp_path / "theirs.pth", "--names", "authors"
    )


def test_the_whole_method_on_guided_labels(clips, tmp_path):
    stills = ("--stills", clips / "stills")
    out, _ = run(
        "train",
        "--data",
        clips,
        *stills,
        "--every",
        3,
        "--recipe",
        "guided",
        "--out",
        tmp_path,
        *QUICK,
    )
    assert "Saliency maps: S" in out


def test_doubt():
    sure = disc()
    area, soft = sure.mean() / 255, sure // 2
    assert doubt_of(sure, area) == 0
    assert doubt_of(soft, area) == pytest.approx(0.5, abs=0.01)
    assert doubt_of(0 * sure, area) == 1, "the object was lost"
    assert doubt_of(0 * sure, 0) == 0, "the nearest mask has none either"


def test_every_frame_without_a_mask_is_ranked(labelled):
    with (labelled / "doubt.csv").open(newline="") as file:
        ranked = list(csv.DictReader(file))
    expected = {(f"train-0{n}", f"0000{i}") for n in (0, 1) for i in (1, 2, 4, 5)}
    assert {(x["sequence"], x["frame"]) for x in ranked} == expected
    doubts = [float(x["doubt"]) for x in ranked]
    assert doubts == sorted(doubts, reverse=True)
    for row in ranked:
        name, index = row["sequence"], int(row["frame"])
        area = load(labelled / name / f"{3 * round(index / 3):05d}.png").mean() / 255
        label = load(labelled / name / f"{index:05d}.png")
        assert float(row["doubt"]) == pytest.approx(doubt_of(label, area), abs=1e-4)


def test_the_page_shows_each_gaps_most_doubtful_frame_under_its_label(clips, labelled):
    with (labelled / "doubt.csv").open(newline="") as file:
        worst = {}
        for row in csv.DictReader(file):
            worst.setdefault((row["sequence"], int(row["frame"]) // 3), row)
    page = (labelled / "doubt.html").read_text()
    figures = re.findall(r'jpeg;base64,([^"]+)".*?<figcaption>(.*?)</figcaption>', page, re.S)
    assert len(figures) == len(worst) == 4
    for (picture, caption), row in zip(figures, worst.values(), strict=True):
        name = f"{row['sequence']}/{row['frame']}.png"
        assert caption == f"{name}: doubt {float(row['doubt']):.2f}"
        shown = np.int16(load(io.BytesIO(base64.b64decode(picture))))
        frame, label = load(clips / "videos" / name), load(labelled / name)
        assert np.abs(shown - tinted(frame, label)).mean() < 6
        assert np.abs(shown - frame)[label > 200].mean() > 15


def test_a_spreadsheet_reads_the_rankings_names_in_any_script(clips, labelled, tmp_path):
    for folder in ("videos", "masks"):
        source = next((clips / folder).glob("train-00*"))
        shutil.copytree(source, tmp_path / "data" / folder / "猫")
    weights = labelled / "labeler.safetensors"
    run("label", tmp_path / "data", "--weights", weights, "--every", 3, "--out", tmp_path / "out")
    lines = (tmp_path / "out/doubt.csv").read_text("utf-8").splitlines()
    assert (lines[0][:5], lines[1][:3]) == ("\ufeffrank", "1,猫")


def test_a_second_round_goes_on_from_the_first_and_keeps_it(clips, tmp_path):
    data, out = shutil.copytree(clips, tmp_path / "data"), tmp_path / "out"
    drawn = data / "masks/train-00/00002.png"
    for path in data.glob("masks/*/0000[1-5].png"):
        path.unlink()
    command = ("label", data, "--out", out, *QUICK, "--labeler.rate", 1e-9, "--labeler.steps", 6)
    run(*command)
    marked = checkpoint.load(out / "labeler.safetensors", "labeler")
    marked.weights["top.bn.bias"] += 7
    marked.save(out / "labeler.safetensors")
    save(out / "train-01/00001.png", disc(128, 96))  # the user's own touch
    first = results(out)

    shutil.copy(clips / drawn.relative_to(data), drawn)
    assert "Going on from" in run(*command)[1]
    assert results(out / ".earlier/1") == first
    np.testing.assert_array_equal(load(out / "train-00/00002.png"), load(drawn))
    assert checkpoint.load(out / "labeler.safetensors", "labeler").weights["top.bn.bias"].min() > 6
    assert [row["step"] for row in rows(out)] == [2]
    assert "finished already" in run(*command)[1]

    before = contents(out)
    save(data / "videos/train-01/00003.png", np.zeros((96, 128, 3), np.uint8))
    assert "sequence train-01" in refused(*command)
    assert contents(out) == before
