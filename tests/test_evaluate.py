import json

import numpy as np
import pytest

from tests.support import contents, disc, load, noise, refused, run, save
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
    assert np.isfinite([score.s, score.mae, *score.f]).all()


def test_published_values(reference):
    folder = reference / "data/samples/metrics"
    scores = [
        score_frame(load(path, "L"), load(folder / "masks" / path.name, "L"))
        for path in (folder / "preds").iterdir()
    ]
    s, f, mae = (np.mean(column, axis=0) for column in zip(*scores, strict=True))
    assert [s, f.max(), mae] == pytest.approx([0.9029761579, 0.5886784581, 0.0370555848], abs=1e-6)
