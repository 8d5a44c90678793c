"""`ugpl ablate`, and the settings behind its rows."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support import QUICK, refused, results, rows, run
from ugpl.backends.opening import open_backend
from ugpl.backends.predictor import predictors_of
from ugpl.backends.trial import random_batch
from ugpl.data.clips import Clip
from ugpl.formats import checkpoint
from ugpl.models.initial import drawn
from ugpl.models.registry import preset
from ugpl.models.sampling import TrainingSet
from ugpl.training.ablation import Plan
from ugpl.training.ablation_tables import TABLES
from ugpl.training.run_data import gather
from ugpl.training.settings import make_config


def ablate(table, data, out, *more):
    return "ablate", table, "--data", data, "--stills", data / "stills", "--out", out, *QUICK, *more


@pytest.fixture(scope="module")
def table3(clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("ablated")
    return out, run(*ablate(3, clips, out, "--every", 3))[0].splitlines()


def test_a_table_has_each_runs_score_beside_the_papers(table3):
    out, lines = table3
    assert [line.split()[0] for line in lines] == ["row", "1", "2", "3", "4"]
    measured = json.loads((out / "labels-4/scores.json").read_text())["labels"]["s"]
    assert lines[4].split()[2::3] == [f"{measured:.3f}", "0.958"]
    written = list(csv.DictReader((out / "table-3.csv").read_text().splitlines()))
    assert (float(written[3]["S"]), written[3]["paper's MAE"]) == (measured, "0.007")


@pytest.mark.slow
def test_the_last_case_is_the_plain_run_and_shares_table_3s_work(table3, clips, trained):
    out = table3[0]
    _, log = run(*ablate(4, clips, out, "--every", 3, "--rows", "(6)", 5))
    assert "labeler: finished already" in log
    assert "skipped" not in log
    assert len((out / "table-4_5_6.csv").read_text().splitlines()) == 3
    ours = results(out / "pretrain") | results(out / "labels-4") | results(out / "maps-6")
    assert ours == results(trained)
    weighted, plain = (rows(out / f"maps-{n}")[0]["unlabelled"] for n in (6, 5))
    assert weighted < 0.9 * plain


@pytest.mark.parametrize(("case", "reads"), [(1, [0, 0]), (2, [1, 0]), (3, [1, 1])])
def test_what_each_case_reads_of_its_reference(table3, case, reads):
    saved = checkpoint.load(table3[0] / f"labels-{case}/labeler.safetensors", "labeler")
    # A labeler's own weights start so small that three steps leave its output nearly flat.
    lively = {name: drawn("saliency", name, x.shape, 0) for name, x in saved.weights.items()}
    predict = predictors_of(open_backend("torch"), replace(saved, weights=lively))("predict")
    reference, mask, frame, _ = random_batch(preset("tiny"), "labeler", "video").values()
    usual, *changed = (
        predict(reference=picture, reference_mask=given, frame=frame)
        for picture, given in ((reference, mask), (~reference, mask), (reference, ~mask))
    )
    assert [not np.array_equal(usual, x) for x in changed] == reads
    assert rows(table3[0] / f"labels-{case}")[0]["aux"] == 0


@pytest.mark.parametrize("suffix", [".onnx", ".mindir"])
@pytest.mark.slow
def test_a_labeler_without_matching_is_exported(table3, tmp_path, suffix):
    run("export", table3[0] / "labels-1/labeler.safetensors", tmp_path / f"one{suffix}")
    assert (tmp_path / f"one{suffix}").stat().st_size


def test_a_row_without_pseudo_labels_trains_no_labeler(clips, tmp_path):
    assert run(*ablate(5, clips, tmp_path, "--rows", "of"))[0].splitlines()[1].startswith("OF")
    assert {x.name for x in tmp_path.iterdir()} == {"pretrain", "maps-OF", "table-5_OF.csv"}
    assert {row["stage"] for row in rows(tmp_path / "maps-OF")} == {"saliency"}
    settings = yaml.safe_load((tmp_path / "maps-OF/config.yaml").read_text())
    assert (settings["every"], settings["method"]["rgb_weight"]) == (5, 0)


@pytest.mark.parametrize("table", TABLES)
def test_no_two_rows_are_the_same_run(table, tmp_path):
    plan = Plan(table, None, {"data": "any"}, tmp_path)
    assert len({repr(plan.runs[folder].config) for _, folder in plan.rows.values()}) == len(
        TABLES[table]
    )


@pytest.mark.parametrize(
    ("table", "more", "cause"),
    [
        (3, ("--rows", "7"), "no row 7"),
        (3, ("--recipe", "guided"), "the paper's labeler"),
        (3, ("--every", 1), "withheld"),
        (4, ("--labels", "any"), "the paper's labeler"),
        (4, ("--init", "any"), "Drop one"),
        (6, ("--every", 4), "sets every itself"),
        (4, ("--pseudo-share", 2), "from 0 to 1"),
    ],
)
def test_what_would_falsify_a_row_is_refused_before_any_work(clips, tmp_path, table, more, cause):
    assert cause in refused(*ablate(table, clips, tmp_path, *more))
    assert not any(tmp_path.iterdir())


def test_a_table_never_mixes_stored_settings_with_others(table3, clips):
    *command, option, _ = ablate(4, clips, table3[0])
    assert option == "--saliency.steps"
    assert "would differ in saliency.steps" in refused(*command, "--every", 3, "--rows", 4)


def test_nor_rows_that_were_pre_trained_with_rows_that_were_not(table3, clips):
    command = "ablate", 4, "--data", clips, "--out", table3[0], *QUICK, "--every", 3, "--rows", 4
    assert "would differ in init" in refused(*command)


@pytest.mark.slow
def test_a_table_goes_on_in_its_stored_precision(clips, tmp_path):
    command = ablate(5, clips, tmp_path, "--rows", "F")
    run(*command, "--precision", "bf16")
    assert "on cpu, in bf16" in run(*command)[1]


@given(st.integers(1, 300), st.integers(1, 100))
def test_the_share_of_pseudo_labels_is_spread_evenly(frames, percent):
    clip = Clip("a", Path(), length=frames)
    config = replace(preset("tiny"), pseudo_share=percent / 100)
    chosen = [index for _, index in TrainingSet(config, [clip], [], None, None).pseudo]
    assert chosen[0] == 0
    assert len(chosen) == -(-frames * percent // 100)
    assert set(np.diff(chosen)) <= {100 // percent, -(-100 // percent)}


def test_sparse_data_is_thinned_by_its_own_setting(clips):
    settings = {"data": clips, "sparse": clips, "every": 3, "sparse_every": 2}
    clip = gather(make_config(settings, model="tiny")).train[0]
    assert list(clip.thinned(3).masks) == [0, 2, 4, 6]
