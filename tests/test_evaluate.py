import csv
import json
from xml.etree import ElementTree

import numpy as np
import py_sod_metrics as sod
import pytest

from tests.support import contents, disc, noise, refused, run, save
from ugpl.evaluation.measures import score_frame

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
    out, err = run("evaluate", folder / "preds", "--truth", folder / "masks", "--json")
    found = [json.loads(out)[name] for name in ("s", "max_f", "mae")]
    assert found == pytest.approx([0.9029761579, 0.5886784581, 0.0370555848], abs=1e-6)
    assert "degrees of saliency" in err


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
    assert (out / "scores.tex").read_text().count(r"\textbf") == 15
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
