"""`ugpl compare`, on folders of maps and on runs."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import call, contents, disc, load, refused, run, save, train_command
from ugpl.evaluation.map_differences import MapDifferences
from ugpl.formats.log import read_rows


def compare(tmp_path, *arguments):
    code, out, _ = call(["compare", *arguments, "--out", tmp_path / "page.html"])
    return code, out, (tmp_path / "page.html").read_text("utf-8")


@pytest.fixture
def maps(tmp_path):
    for folder in ("gpu", "npu"):
        for n in range(3):
            save(tmp_path / folder / f"cat/0000{n}.png", disc(x=20 + n) // 2)
    return tmp_path / "gpu", tmp_path / "npu"


def test_maps_within_one_grey_level_agree(maps, tmp_path):
    save(maps[1] / "cat/00001.png", disc(x=21) // 2 + 1)
    save(maps[1] / "cat/cutouts/00001.png", disc())
    code, out, page = compare(tmp_path, *maps)
    assert code == 0
    assert "2 of 3 maps are the same" in out
    assert "largest difference is 1, and the mean is 0.33" in out
    assert "gpu and npu agree" in out and "gpu and npu agree" in page
    assert compare(tmp_path, *maps, "--within", 0)[0] == 1


def test_one_wrong_pixel_is_found_and_shown(maps, tmp_path):
    wrong = disc(x=22) // 2
    wrong[0, 0] = 9
    save(maps[1] / "cat/00002.png", wrong)
    code, out, page = compare(tmp_path, *maps)
    assert code == 1
    assert "1 of 3 maps differ by over 1 of 255: cat/00002.png" in out
    assert page.count("<img") == 3 and "white for 9" in page
    assert compare(tmp_path, *maps, "--within", 9)[0] == 0


def test_other_names_and_encodings_are_the_same_maps(maps, tmp_path):
    (maps[1] / "cat").rename(maps[1] / "CAT")
    grey = load(file := maps[1] / "CAT/00000.png")
    file.unlink()
    save(file.with_suffix(".BMP"), np.dstack([grey] * 3))
    soft = load(maps[1] / "CAT/00002.png")
    save(maps[1] / "CAT/00002.png", np.dstack([np.full_like(soft, 255)] * 3 + [soft]))
    (maps[1] / "CAT/._00001.png").write_bytes(b"left by macOS")
    assert "3 of 3 maps are the same" in compare(tmp_path, *maps)[1]


def test_each_objects_label_counts(maps, tmp_path):
    for n, folder in enumerate(maps):
        save(folder / "cat/objects/ball/00000.png", disc(x=20 + n))
    assert "cat/objects/ball/00000.png" in compare(tmp_path, *maps)[1]


def test_missing_and_misshapen_maps_disagree(maps, tmp_path):
    (maps[0] / "cat/00000.png").unlink()
    save(maps[1] / "cat/00001.png", disc(32, 24))
    code, out, _ = compare(tmp_path, *maps)
    assert code == 1
    assert "gpu lacks cat/00000" in out and "differ in size: cat/00001.png" in out


def test_bad_input_is_refused_and_nothing_is_overwritten(maps, tmp_path):
    (tmp_path / "empty").mkdir()
    (page := tmp_path / "mine.html").write_text("mine")
    assert "exists already" in refused("compare", *maps, "--out", page)
    assert page.read_text() == "mine"
    out = "--out", tmp_path / "new.html"
    assert "holds no maps" in refused("compare", maps[0], tmp_path / "empty", *out)
    assert "does not exist" in refused("compare", maps[0], tmp_path / "absent", *out)
    assert "twice" in refused("compare", maps[0], maps[0], *out)


def test_names_stay_text(maps, tmp_path):
    hostile = maps[1].rename(tmp_path / "<script>x")
    save(hostile / "cat/00000.png", disc())
    assert "<script>" not in compare(tmp_path, maps[0], hostile)[2]


@given(st.integers(0, 255), st.integers(0, 255), st.integers(0, 254))
def test_the_verdict_follows_the_largest_difference(tmp_path_factory, one, other, within):
    root = tmp_path_factory.mktemp("levels")
    for name, level in (("a", one), ("b", other)):
        save(root / name / "0.png", np.array([[level, 7]], np.uint8))
    found = MapDifferences.of(root / "a", root / "b", within)
    assert (found.pairs[0].largest, found.pairs[0].mean) == (abs(one - other), abs(one - other) / 2)
    assert bool(found.problems) == (abs(one - other) > within)


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def scale_losses(folder, stage):
    rows = read_rows(folder / "metrics.jsonl")
    rows = [x | {"loss": x["loss"] * (1.2 if x["stage"] == stage else 1)} for x in rows]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(x) + "\n" for x in rows))


def test_runs_may_drift_but_must_start_together(trained, copy, tmp_path):
    before = contents(trained)
    scale_losses(copy, "saliency")
    code, out, page = compare(tmp_path, trained, copy)
    assert code == 0
    assert "saliency losses part at step 3" in out and "labeler losses stay together" in out
    assert "S of the maps" in out and page.count("<img") == 3
    scale_losses(copy, "pretrain")
    code, out, _ = compare(tmp_path, trained, copy)
    assert code == 1 and "pretrain losses differ from the start" in out
    assert contents(trained) == before


def test_runs_must_end_with_the_same_scores(trained, copy, tmp_path):
    scores = json.loads((copy / "scores.json").read_bytes())
    scores["maps"]["s"] += 0.03
    (copy / "scores.json").write_text(json.dumps(scores))
    code, out, _ = compare(tmp_path, trained, copy)
    assert code == 1 and "S of the maps differs by 0.030" in out


def test_other_settings_data_and_stages_are_named(clips, trained, tmp_path):
    data = shutil.copytree(clips, tmp_path / "data")
    save(data / "masks/train-00/00000.png", disc(128, 96))
    run(*train_command(data, tmp_path / "other", "--seed", 4, "--until", "labeler"))
    code, out, _ = compare(tmp_path, trained, tmp_path / "other")
    assert code == 1
    assert "The settings differ: seed" in out and "sequence train-00" in out
    assert "saliency stage is at step 3 in one, and 0 in the other" in out


def test_a_run_stands_for_its_maps_and_they_are_no_truth(clips, trained, tmp_path):
    maps, weights = tmp_path / "maps", trained / "saliency.safetensors"
    run("predict", clips, "--split", "val", "--weights", weights, "--out", maps)
    assert compare(tmp_path, trained, maps)[0] == 0
    for truth in (maps, maps / "val-00", trained, trained / "maps"):
        assert "ugpl compare" in refused("evaluate", maps, "--truth", truth)
