import csv
import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import py_sod_metrics
import py_sod_metrics as sod
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support import QUICK, as_version_1, box, boxes, contents, disc, noise, refused, run, save
from ugpl.evaluation.measures import score_frame, weighted_f
from ugpl.formats import checkpoint

BLACK = np.zeros((48, 64), np.uint8)


def write(root, **sequences):
    """Each sequence is a list of (map, mask)."""
    for name, pairs in sequences.items():
        for index, (grey, mask) in enumerate(pairs):
            save(root / f"truth/videos/{name}/{index}.jpg", noise())
            save(root / f"truth/masks/{name}/{index}.png", mask)
            save(root / f"maps/{name}/{index}.png", grey)
    return "evaluate", root / "maps", "--truth", root / "truth", "--json"


def test_ends_are_left_out_and_sequences_weigh_the_same(tmp_path):
    right, wrong = (disc(), disc()), (255 - disc(), disc())
    command = write(tmp_path, long=[wrong, *[right] * 4, wrong], short=[right, wrong, right])
    scores = json.loads(run(*command)[0])
    assert (scores["frames"], scores["mae"]) == (5, 0.5)
    assert scores["s"] == pytest.approx(0.5)
    assert scores["sequences"]["long"]["max_f"] == pytest.approx(1)


def test_max_f_is_the_peak_of_the_mean_curve(tmp_path):
    def levels(inside, outside):
        grey = np.where(disc() > 0, inside, outside).astype(np.uint8)
        grey[20, 24], grey[0, 0] = 255, 0
        return [(grey, disc())] * 3

    scores = json.loads(run(*write(tmp_path, dim=levels(60, 20), bright=levels(240, 200)))[0])
    assert all(row["max_f"] == pytest.approx(1) for row in scores["sequences"].values())
    assert scores["max_f"] < 0.6


def test_every_scores_only_withheld_masks(tmp_path):
    right, wrong = (disc(), disc()), (255 - disc(), disc())
    command = write(tmp_path, a=[wrong, right, right, wrong, right])
    scores = json.loads(run(*command, "--every", 3)[0])
    assert (scores["frames"], scores["mae"]) == (3, 0)


def test_a_mask_of_ones_is_not_empty(tmp_path):
    assert json.loads(run(*write(tmp_path, a=[(BLACK, disc() // 255)] * 3))[0])["s"] < 0.5


def test_a_small_map_is_resized_and_left_alone(tmp_path):
    command = write(tmp_path, a=[(disc()[::2, ::2], disc())] * 3)
    before = contents(tmp_path)
    out, err = run(*command)
    assert json.loads(out)["s"] > 0.9
    assert "resized" in err
    assert contents(tmp_path) == before


def test_a_missing_map_is_an_error(tmp_path):
    command = write(tmp_path, a=[(disc(), disc())] * 4)
    (tmp_path / "maps/a/2.png").unlink()
    assert "2.png" in refused(*command)


@pytest.mark.parametrize("region", [np.s_[:0], np.s_[:], np.s_[5, 5], np.s_[:, -1], np.s_[-1, -1]])
def test_odd_masks_score_finitely(region):
    mask = BLACK.copy()
    mask[region] = 255
    assert score_frame(mask, mask).s == pytest.approx(1, abs=1e-3)
    score = score_frame(noise()[..., 0], mask)
    assert np.isfinite([score.s, score.mae, score.weighted_f, *score.f, *score.e]).all()


def test_published_values(reference):
    folder = reference / "data/samples/metrics"
    out, _ = run("evaluate", folder / "preds", "--truth", folder / "masks", "--json")
    found = [json.loads(out)[name] for name in ("s", "max_f", "mae")]
    assert found == pytest.approx([0.9029761579, 0.5886784581, 0.0370555848], abs=1e-6)


@pytest.mark.filterwarnings("ignore:This class will be removed")
def test_every_measure_is_the_librarys(tmp_path):
    pairs = [
        (noise(seed=i)[..., 0] // 2 + disc(x=20 + i) // 2, disc(radius=6 * i)) for i in range(5)
    ]
    found = json.loads(run(*write(tmp_path, a=[pairs[0], *pairs, pairs[0]]))[0])
    results = {}
    for measure in (
        sod.Smeasure(),
        sod.Fmeasure(),
        sod.MAE(),
        sod.Emeasure(),
        sod.WeightedFmeasure(),
    ):
        for pair in pairs:
            measure.step(*pair)
        results |= measure.get_results()
    peaks = {name: results[name]["curve"].max() for name in ("fm", "em")}
    expected = [results["sm"], peaks["fm"], results["mae"], peaks["em"], results["wfm"]]
    assert found["mean_f"] == pytest.approx(results["fm"]["curve"].mean())
    assert [found[x] for x in ("s", "max_f", "mae", "max_e", "weighted_f")] == pytest.approx(
        expected
    )


def test_several_methods_on_several_datasets(tmp_path):
    """The datasets are masks alone, and each has a car. One method nests, and one prefixes."""
    for index in range(3):
        for name, mask in (("ViSal", disc()), ("MCL", disc(x=40))):
            save(tmp_path / name / f"car/{index}.png", mask)
            save(tmp_path / f"good/maps/{name}/car/{index}.png", mask)
            save(tmp_path / f"half/maps/{name}-car/{index}.png", disc())
        save(tmp_path / f"vague/car/{index}.png", disc())
    truths, out = ("--truth", tmp_path / "ViSal", tmp_path / "MCL"), tmp_path / "out"
    command = ("evaluate", tmp_path / "good/maps", tmp_path / "half/maps", *truths, "--out", out)
    assert "half/maps" in run(*command)[0]
    methods = json.loads((out / "scores.json").read_bytes())["methods"]
    rows = list(csv.DictReader((out / "scores.csv").read_text().splitlines()))
    assert [(x["dataset"], x["method"], float(x["MAE"]) > 0) for x in rows] == [
        ("ViSal", "good/maps", False),
        ("ViSal", "half/maps", False),
        ("MCL", "good/maps", False),
        ("MCL", "half/maps", True),
    ]
    assert float(rows[3]["S"]) == methods["half/maps"]["datasets"]["MCL"]["s"]
    assert (out / "scores.tex").read_text().count(r"\textbf") == 18
    assert len((out / "curves.csv").read_text().splitlines()) == 1 + 4 * 256
    assert {"MCL-pr.svg", "ViSal-f.svg", "scores.md", "report.html"} <= set(contents(out))
    assert "already holds" in refused(*command)
    assert "lacks the maps" in refused("evaluate", tmp_path / "vague", *truths)


def test_names_stay_text(tmp_path):
    name = r"=1+2;@A1 <b> a|b $x_1$ 50% \input{y} 数据" + "\x1b"
    out = tmp_path / "out"
    command = write(tmp_path, **{name: [(disc(), disc())] * 3})[:-1]
    assert "\x1b" not in run(*command, "--names", name, "--out", out)[0]
    row = list(csv.reader((out / "sequences.csv").read_text("utf-8-sig").splitlines()))[1]
    assert row[1].startswith("'=1+2;'@A1 <b> a|b")
    assert r"\$x\_1\$ 50\% \textbackslash{}input\{y\} 数据" in (out / "scores.tex").read_text()
    assert r"\<b\> a\|b" in (out / "scores.md").read_text()
    assert "<b>" not in (out / "report.html").read_text()
    assert "$x_1$" in "".join(ElementTree.parse(out / "truth-pr.svg").getroot().itertext())


def scores_of(*arguments):
    return json.loads(run("evaluate", *arguments, "--json")[0])


def indexed(mask):
    image = Image.fromarray(mask // 255 + 2 * (disc(x=52, radius=6) // 255))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


@pytest.mark.parametrize(
    "encode",
    [
        indexed,
        lambda mask: indexed(mask).convert("RGB"),
        lambda mask: np.asarray(indexed(mask)),
        lambda mask: np.asarray(indexed(mask), np.uint16),
        lambda mask: np.dstack([np.full((48, 64, 3), 255, np.uint8), mask]),
        lambda mask: np.dstack([noise(), mask]),
    ],
    ids=["palette", "colours", "indices", "16-bit indices", "alpha", "cut-outs"],
)
def test_another_tools_maps_are_read_as_its_labels_are(tmp_path, encode):
    for index in range(4):
        save(tmp_path / f"cat/{index:05d}.png", encode(disc(x=20 + index)))
    scores = scores_of(tmp_path, "--truth", tmp_path)
    assert (scores["s"], scores["mae"], scores["max_e"]) == (pytest.approx(1), 0, 1)


@pytest.mark.parametrize(
    "encode",
    [
        lambda grey: np.dstack([grey] * 3),
        lambda grey: grey.astype(np.uint16) * 257,
        lambda grey: np.dstack([noise(), grey]),
        lambda grey: Image.fromarray(grey).convert("RGB").quantize(),
    ],
    ids=["RGB", "16-bit", "alpha", "palette"],
)
def test_soft_maps_stay_soft_in_any_encoding(tmp_path, encode):
    soft = cv2.GaussianBlur(disc(x=30), (0, 0), 3)
    plain, encoded = (
        json.loads(run(*write(tmp_path / name, a=[(grey, disc())] * 3))[0])
        for name, grey in (("plain", soft), ("encoded", encode(soft)))
    )
    assert encoded == plain


def test_a_map_is_resized_bicubically(tmp_path):
    """MATLAB's kernel weighs the four nearest pixels by -3, 29, 111 and -9 in 128."""
    row = np.uint8([0, 0, 64, 192, 128, 255, 255, 255])
    padded = np.pad(row.astype(float), 2, "edge")
    weights = np.array([-3, 29, 111, -9]) / 128
    doubled = np.ravel(
        [(padded[i : i + 4] @ weights, padded[i + 1 : i + 5] @ weights[::-1]) for i in range(8)]
    )
    mask = np.uint8(255) * (np.arange(16) % 5 == 2)[None].repeat(16, 0)
    mask[[0, -1]] = 0
    expected = np.abs(np.rint(doubled.clip(0, 255)) - mask).mean() / 255
    found = json.loads(run(*write(tmp_path, a=[(row[None].repeat(8, 0), mask)] * 3))[0])
    assert found["mae"] == pytest.approx(expected, abs=1e-9)


def test_maps_that_count_from_1_are_not_scored_a_frame_late(tmp_path):
    data = boxes(tmp_path / "data", {str(i): box(i) for i in range(6)}, length=6)
    for index in range(6):
        save(tmp_path / f"maps/cat/{index + 1}.png", box(index))
    assert "`cat/numbering: from 1`" in refused("evaluate", tmp_path / "maps", "--truth", data)
    (tmp_path / "maps/ugpl.yaml").write_text("cat/numbering: from 1")
    assert scores_of(tmp_path / "maps", "--truth", data)["mae"] == 0


def test_masks_alone_may_be_in_objects_folders_beside_a_stray_picture(tmp_path):
    for index in range(3):
        for name, mask in (("a/1", disc()), ("a/2", disc(x=50)), ("b", disc())):
            save(tmp_path / f"truth/{name}/{index}.png", mask)
        save(tmp_path / f"maps/a/{index}.png", disc() | disc(x=50))
        save(tmp_path / f"maps/b/{index}.png", disc())
    save(tmp_path / "truth/folder.jpg", noise())
    scores = scores_of(tmp_path / "maps", "--truth", tmp_path / "truth")
    assert (sorted(scores["sequences"]), scores["mae"]) == (["a", "b"], 0)


@pytest.mark.parametrize("early", [False, True])
def test_a_run_stands_for_its_maps_and_its_given_masks_are_left_out(
    clips, trained, tmp_path, early
):
    out = shutil.copytree(trained, tmp_path / "run")
    if early:
        as_version_1(out)
    own = json.loads((out / "scores.json").read_bytes())
    assert scores_of(out, "--truth", clips) == own["maps"]
    assert scores_of(out, "--truth", clips, "--every", 3) == own["labels"]
    assert scores_of(out / "labels", "--truth", clips) == own["labels"]
    assert scores_of(out / "labels", "--truth", clips, "--every", 2)["frames"] == 4


def test_labels_are_never_scored_on_masks_that_their_labeler_had(clips, trained, tmp_path):
    run("label", clips, "--out", tmp_path / "all", *QUICK)
    assert "a labeler was given" in refused("evaluate", tmp_path / "all", "--truth", clips)
    out, _ = run(
        "label",
        clips,
        "--weights",
        tmp_path / "all/labeler.safetensors",
        "--every",
        3,
        "--out",
        tmp_path / "a",
    )
    assert "Pseudo labels: S" not in out
    run(
        "label",
        clips,
        "--weights",
        trained / "labeler.safetensors",
        "--every",
        2,
        "--out",
        tmp_path / "b",
    )
    (tmp_path / "a/.ugpl.json").unlink()  # as the first release left it
    assert scores_of(tmp_path / "a", "--truth", clips)["frames"] == 8
    # Of each clip's seven, this labeler was given 0, 2, 4 and 6, and had learnt from 3.
    scores = scores_of(tmp_path / "b", clips / "masks", "--truth", clips)
    assert [x["frames"] for x in scores["methods"].values()] == [4, 4]


def test_clips_that_were_trained_on_are_marked_in_every_table(clips, trained, tmp_path):
    data = shutil.copytree(clips, tmp_path / "data", ignore=shutil.ignore_patterns("*.txt"))
    for folder in ("videos", "masks"):
        (data / folder / "train-01").rename(data / folder / "renamed")
    run("convert", trained / "saliency.safetensors", tmp_path / "a.pth")
    run(
        "predict",
        data,
        "--weights",
        tmp_path / "a.pth",
        "--out",
        tmp_path / "maps",
        "--backend",
        "torch",
    )
    (tmp_path / "link").symlink_to(tmp_path / "maps")
    out, _ = run("evaluate", tmp_path / "link", "--truth", data, "--out", tmp_path / "tables")
    assert out.count("trained on") == 2
    rows = csv.DictReader((tmp_path / "tables/sequences.csv").read_text().splitlines())
    assert {x["sequence"]: x["trained on"] for x in rows} == {
        "train-00": "1",
        "renamed": "1",
        "val-00": "0",
    }
    for name, content in contents(tmp_path / "tables").items():
        assert re.search(b"trained[ _]on", content), name
    assert json.loads((tmp_path / "tables/scores.json").read_bytes())["trained_on"] == 2


def test_a_run_that_is_scored_through_a_link_to_its_own_data_says_so(clips, tmp_path):
    data = shutil.copytree(clips, tmp_path / "data", ignore=shutil.ignore_patterns("*.txt"))
    (tmp_path / "link").symlink_to(data)
    out, _ = run(
        "train", "--data", data, "--val", tmp_path / "link", "--out", tmp_path / "run", *QUICK
    )
    assert "[3 trained on]" in out
    assert "trained on</th>" in (tmp_path / "run/report.html").read_text()
    assert scores_of(tmp_path / "run", "--truth", data)["trained_on"] == 3

    as_version_1(tmp_path / "run")
    file = tmp_path / "run/saliency.safetensors"
    replace(checkpoint.load(file, "saliency"), seen={}).save(file)
    run("predict", data, "--weights", file, "--out", tmp_path / "maps", "--backend", "torch")
    for maps in ("run", "maps"):
        assert scores_of(tmp_path / maps, "--truth", data)["trained_on"] == 3


def test_a_clip_cannot_be_in_both_train_and_test(tmp_path):
    command = write(tmp_path, **dict.fromkeys("abc", [(disc(), disc())] * 3))
    for name, text in (("train", "a\nb"), ("val", "c"), ("test", "B")):
        (tmp_path / f"truth/{name}.txt").write_text(text)
    assert "Both train.txt and test.txt" in refused(*command)
    assert "list b" in refused("check", tmp_path / "truth", "--out", tmp_path / "sheet.html")


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 999), st.sampled_from([0.02, 0.5, 1]))
def test_weighted_f_is_the_librarys(height, width, seed, share):
    random = np.random.default_rng(seed)
    truth, (top, left) = np.zeros((height, width), bool), random.integers((height, width))
    truth[top : top + 15, left : left + 15] = True
    truth &= random.random(truth.shape) < share
    truth[top, left] = True
    scaled = random.random(truth.shape)
    expected = py_sod_metrics.WeightedFmeasure().cal_wfm(scaled, truth)
    assert weighted_f(scaled, truth) == pytest.approx(expected, abs=1e-7)
