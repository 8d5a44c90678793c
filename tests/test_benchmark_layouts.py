"""The benchmarks as they are downloaded."""

import json

import numpy as np
import pytest
import yaml
from PIL import Image

from tests.support import (
    QUICK,
    ROOT,
    contents,
    dataset,
    disc,
    make_clip,
    noise,
    read_through,
    refused,
    run,
    save,
    visible,
)
from ugpl.data.diagnostics import strictly
from ugpl.data.stills import find_stills

LEFT, RIGHT = disc(x=14) > 0, disc(x=48) > 0


def names(root):
    found = dataset(root)
    return found.layout, [clip.name for clip in found.train], [clip.name for clip in found.val]


def masks_of(clip):
    return {index: (mask.read() > 128).sum() for index, mask in clip.masks.items()}


def davsod(root, name, masks="GT", prefix=""):
    frames = [f"{name}_{i:04d}" for i in range(1, 5)]
    make_clip(root / name, ".", frames, [f"{prefix}{i:04d}" for i in (1, 3, 4)], ("Imgs", masks))


def fbms(root, name):
    for number in range(1, 5):
        save(root / name / f"{name}_{number:04d}.jpg", noise())
    for number in (1, 2, 4):
        stem = root / name / "GroundTruth" / f"{name}_{number:04d}"
        # The second object is too pale to be told from white by its look.
        colours = np.uint8([[255, 255, 255], [0, 255, 255], [250, 250, 250]])[LEFT + 2 * RIGHT]
        save(stem.with_name(f"{stem.name}_gt.ppm"), colours)
        save(stem.with_name(f"{stem.name}PROB_gt.ppm"), noise())
        save(stem.with_name(f"{stem.name}_gt.pgm"), noise()[..., 0])


def davis(root, *sequences):
    for name in sequences:
        stems = [f"{i:05d}" for i in range(4)]
        make_clip(root, name, stems, stems, ("JPEGImages/480p", "Annotations/480p"))


def segtrack(root, *sequences):
    for name in sequences:
        stems = [f"{name}_{i:05d}" for i in range(3)]
        make_clip(root, name, stems, stems, ("JPEGImages", "GroundTruth"))


def test_davis_2017_inside_its_archives_folder(tmp_path):
    root = tmp_path / "DAVIS-2017-trainval-480p/DAVIS"
    davis(root, "bear", "bike-packing", "cows")
    image = Image.fromarray(np.uint8(LEFT + 2 * RIGHT))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    save(root / "Annotations/480p/bear/00000.png", image)
    for year, val in (("2016", "cows"), ("2017", "bike-packing\ncows")):
        (root / "ImageSets" / year).mkdir(parents=True)
        (root / "ImageSets" / year / "train.txt").write_text("bear\n")
        (root / "ImageSets" / year / "val.txt").write_text(val)
    assert names(root.parent) == ("DAVIS-2017", ["bear"], ["bike-packing", "cows"])
    (tmp_path / "notes").mkdir()
    assert names(tmp_path) == names(root)
    assert masks_of(dataset(root).all[0])[0] == (LEFT | RIGHT).sum()


def test_fbms(tmp_path):
    fbms(tmp_path / "FBMS_Trainingset/Trainingset", "bear01")
    old = tmp_path / "Testset/tennis"
    for number in range(454, 458):
        save(old / f"tennis{number}.jpg", noise())
    definition = "Total number of regions:\n3\n"
    definition += "".join(f"Scale of region {i}:\n{x}\n" for i, x in enumerate((0, 100, 255)))
    for position in (0, 3):
        save(old / f"GroundTruth/tennis_{position:03d}.pgm", np.uint8(100 * LEFT + 255 * RIGHT))
        definition += f"Frame number:\n{position}\nFile name:\ntennis_{position:03d}.pgm\n"
    (old / "GroundTruth/tennisDef.dat").write_text(definition, newline="\r\n")
    assert names(tmp_path) == ("FBMS", ["bear01"], ["tennis"])
    both = (LEFT | RIGHT).sum()
    assert [masks_of(clip) for clip in read_through(tmp_path)] == [
        dict.fromkeys((0, 1, 3), both),
        dict.fromkeys((0, 3), both),
    ]
    assert names(tmp_path / "Testset")[1:] == names(old)[1:] == (["tennis"], ["tennis"])


def test_segtrack(tmp_path, capsys):
    segtrack(tmp_path, "worm", "penguin")
    save(tmp_path / "GroundTruth/worm/worm_00243.png", disc())
    save(tmp_path / "JPEGImages/bmx/bmx_06668.bmp", noise())
    for number, inside in enumerate((LEFT, RIGHT), 1):
        save(tmp_path / f"GroundTruth/bmx/{number}/bmx_06668.png", inside)
    assert names(tmp_path) == ("SegTrack-V2", ["bmx", "penguin", "worm"], ["bmx", "worm"])
    assert "worm_00243.png" in capsys.readouterr().err
    bmx, _, worm = read_through(tmp_path)
    assert (masks_of(bmx), list(worm.masks)) == ({0: (LEFT | RIGHT).sum()}, [0, 1, 2])


@pytest.mark.parametrize("folder", ["ground-truth", "GT", "GT_object_level"])
@pytest.mark.parametrize("prefix", ["", "cow2_"])
def test_visal_and_mcl(tmp_path, folder, prefix):
    davsod(tmp_path, "cow2", folder, prefix)
    assert names(tmp_path) == ("DAVSOD", ["cow2"], ["cow2"])
    assert list(read_through(tmp_path)[0].masks) == [0, 2, 3]


@pytest.mark.parametrize("frames", ["ViSal", "data", "."])
def test_visal_as_its_authors_publish_it(tmp_path, frames):
    root = tmp_path / "ViSal"
    for folder, prefix in (("cow", "cow4"), ("horse2", "horse3")):
        for number in range(1, 8):
            save(root / frames / folder / f"{prefix}_frame{number:04d}.bmp", noise())
        for number in (1, 6):
            save(root / f"GroundTruth/{prefix}_frame{number:04d}.bmp", disc())
    out, _ = run("check", root, "--out", tmp_path / "sheet.html")
    assert "Layout: ViSal" in out
    assert {x.name: list(x.masks) for x in read_through(root)} == {"cow": [0, 5], "horse2": [0, 5]}
    save(root / "GroundTruth/cat_frame0001.bmp", disc())
    assert "cat_frame0001.bmp lies outside" in refused("check", root, "--out", tmp_path / "b.html")


def test_ecssd_is_trained_on_predicted_and_scored(clips, trained, tmp_path):
    root, stems = tmp_path / "ECSSD", ("0001", "0002", "0003")
    make_clip(root, ".", stems, stems, ("images", "ground_truth_mask"))
    assert "Masks: 3" in run("check", root, "--out", tmp_path / "sheet.html")[0]
    run(
        "train",
        "--data",
        clips,
        "--stills",
        root,
        "--until",
        "pretrain",
        "--out",
        tmp_path / "run",
        *QUICK,
    )
    run("predict", root, "--weights", trained / "saliency.safetensors", "--out", tmp_path / "maps")
    assert sorted(visible(tmp_path / "maps")) == [f"images/{stem}.png" for stem in stems]
    assert (
        json.loads(run("evaluate", tmp_path / "maps", "--truth", root, "--json")[0])["frames"] == 3
    )


def test_the_benchmarks_oddities_need_no_statement(tmp_path):
    """Saliency comes and goes in DAVSOD, and DUTS has a mask that was painted on its photograph."""
    for number in range(9):
        save(tmp_path / f"DAVSOD/select_0001/Imgs/{number}.png", noise())
        save(tmp_path / f"DAVSOD/select_0001/GT/{number}.png", disc() * (number % 3 == 0))
    assert (
        "Masks: 9 (6 empty)" in run("check", tmp_path / "DAVSOD", "--out", tmp_path / "a.html")[0]
    )
    save(tmp_path / "DUTS/images/n01234567_89.jpg", noise())
    save(tmp_path / "DUTS/masks/n01234567_89.png", np.maximum(noise()[..., 0] // 2, disc()))
    with strictly() as diagnostics:
        np.testing.assert_array_equal(
            find_stills(tmp_path / "DUTS", diagnostics)[0][1].read(), disc()
        )


def test_davsod(tmp_path):
    for number, part in enumerate(("Training Set", "Validation Set", "Easy-35")):
        davsod(tmp_path / part, f"select_000{number}", "GT_object_level")
    assert names(tmp_path) == ("DAVSOD", ["select_0000"], ["select_0001"])
    assert names(tmp_path / "Easy-35")[2] == ["select_0002"]


def test_the_authors_layout_takes_the_official_split(tmp_path):
    for name in ("bear", "cows"):
        make_clip(tmp_path / "theirs", name, folders=("JPEGImages", "Annotations"))
        make_clip(tmp_path / "theirs", name, "01", (), ("raft_flow", ""))
        make_clip(tmp_path / "own", name)
    assert names(tmp_path / "theirs") == ("the authors'", ["bear"], ["cows"])
    assert [list(clip.flow) for clip in read_through(tmp_path / "theirs")] == [[0, 1]] * 2
    assert names(tmp_path / "own")[1:] == (["bear", "cows"],) * 2


def test_every_missing_dataset_is_named_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    davis(tmp_path / "DAVIS", "tennis", "cows")
    message = refused("train", "--config", ROOT / "configs/paper.yaml", *QUICK)
    named = [
        x for x in ("DAVIS", "FBMS", "ViSal", "MCL", "SegTrackv2", "DUTS-TR") if f"/{x}" in message
    ]
    assert named == ["FBMS", "ViSal", "MCL", "SegTrackv2", "DUTS-TR"]


@pytest.mark.slow
def test_the_papers_setting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    davis(tmp_path / "DAVIS", "tennis", "cows")
    fbms(tmp_path / "FBMS/Trainingset", "bear01")
    fbms(tmp_path / "FBMS/Testset", "tennis")
    davsod(tmp_path / "ViSal", "car")
    davsod(tmp_path / "MCL", "Car")
    segtrack(tmp_path / "SegTrackv2", "girl", "penguin")
    make_clip(tmp_path / "DUTS-TR", ".", "ab", "ab", ("DUTS-TR-Image", "DUTS-TR-Mask"))
    config = ROOT / "configs/paper.yaml"
    out, _ = run("train", "--config", config, "--out", "run", *QUICK)
    assert "learnt from 4 masks" in (tmp_path / "run/report.html").read_text()  # 1 of 4, and 3
    maps = {name.split("/")[0] for name in contents(tmp_path / "run/maps")}
    assert maps == {"cows", "tennis", "ViSal-car", "MCL-Car", "girl"}
    tested = yaml.safe_load(config.read_bytes())["val"]
    scores = json.loads(run("evaluate", "run/maps", "--truth", *tested, "--json")[0])
    assert scores == json.loads((tmp_path / "run/scores.json").read_bytes())["maps"]
    assert list(scores["datasets"]) == tested
    assert "SegTrackv2: S" in out


@pytest.mark.parametrize(
    ("sample", "layout", "frames", "masks"),
    [
        ("fbms", "FBMS", 20, [0, 19]),
        ("segtrack", "SegTrack-V2", 3, [0, 1, 2]),
        ("ssav", "DAVSOD", 4, [0, 1, 2, 3]),
    ],
)
def test_real_samples(reference, sample, layout, frames, masks):
    root = reference / "data/samples" / sample
    (clip,) = read_through(root)
    assert (dataset(root).layout, clip.length, list(clip.masks)) == (layout, frames, masks)
    assert sample != "fbms" or masks_of(clip)[0] == 34_777


@pytest.mark.parametrize(
    ("folder", "sequences", "frames", "masks"),
    [
        ("visal", 17, 963, 193),
        ("segtrackv2", 13, 1024, 1024),
        ("duts", 1, 499, 499),
        ("duts-3000", 1, 3000, 3000),
        ("samples/visal", 2, 6, 4),
    ],
)
@pytest.mark.slow
def test_real_sets_need_no_option(reference, tmp_path, folder, sequences, frames, masks):
    out, _ = run("check", reference / "data" / folder, "--out", tmp_path / "sheet.html")
    assert f"Sequences: {sequences} " in out
    assert f"Frames: {frames}\nMasks: {masks} " in out
    assert "Note" not in out


@pytest.mark.slow
def test_real_davis(reference, tmp_path):
    root = reference / "data/davis2016"
    out, _ = run("check", root, "--out", tmp_path / "sheet.html")
    assert "Sequences: 40 (30 train, 10 val)" in out
    assert "Frames: 2724\nMasks: 2724 (15 empty)" in out
    assert "Note" not in out
    train = dataset(root).train
    assert sum(len(clip.thinned(10).masks) for clip in train) == 215
    assert sum(len(clip.withheld(10).masks) for clip in train) == 1864
