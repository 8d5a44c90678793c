"""Settings from presets, files, options and stored runs."""

import json
import re
import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support import QUICK, contents, refused, results, run, train_command
from ugpl.cli.options import parse
from ugpl.config.loading import flatten
from ugpl.config.presets import MODELS, RECIPES, Recipe
from ugpl.config.schema import PATHS, Method
from ugpl.errors import UgplError
from ugpl.formats import checkpoint
from ugpl.models.registry import SPECS
from ugpl.training.schedule import rate_factor
from ugpl.training.settings import make_config, read_settings


def label(clips, out, *more):
    return "label", clips, "--out", out, "--every", 3, *QUICK, *more


@given(st.sampled_from([*MODELS]), st.sampled_from([*RECIPES]), st.data())
def test_a_setting_means_the_same_in_a_file_and_as_an_option(tmp_path_factory, model, recipe, data):
    config = make_config({"model": model, "recipe": recipe})
    file = tmp_path_factory.mktemp("settings") / "config.yaml"
    file.write_text(yaml.safe_dump(asdict(config)))
    values = {k: x for k, x in flatten(asdict(config)).items() if k not in (*PATHS, "precision")}
    keys = data.draw(st.sets(st.sampled_from(sorted(values)), max_size=6))
    keys -= {x for x in keys if x.endswith(("optimizer", "steps", "method.weight_decay"))}
    words = [f"--{key.upper()}={json.dumps(values[key]).strip(chr(34))}" for key in keys]
    options = {key: x for key, x in vars(parse(["train", *words])).items() if key in keys}
    assert make_config(read_settings(file, options)) == config


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {"labeler.optimizer": "adam"}, "labeler.rate is not set for adam"),
        ("", {"recipe": "guided", "labeler.optimizer": "sgd"}, "labeler.rate is not set for sgd"),
        (
            "labeler: {optimizer: sgd, rate: 1}",
            {"labeler.optimizer": "adam"},
            "is not set for adam",
        ),
        ("method: {guided: true, flow_weight: 0.3}", {}, "--recipe guided"),
        ("", {"labeler.kind": "guided", "method.flow_weight": "0.3"}, "--recipe guided"),
        ("method: {guided: false, flow_weight: 0.3}", {"recipe": "guided"}, "are paper's"),
        ("", {"recipe": "guided", "method.gate": "true"}, "reads method.gate"),
        ("", {"saliency.kind": "guided"}, "no saliency network 'guided'"),
        ("labeler: {epoch: 3}", {}, "Unknown setting labeler.epoch"),
        ("{recipe: plain, method: {adversarial_weight: 0}}", {"recipe": "guided"}, "spells out"),
        ("seed:", {}, "seed cannot be None. It takes int."),
        ("data: [[a]]", {}, "not a path"),
        ("", {"stills": ""}, "not a path"),
    ],
)
def test_what_would_not_do_what_it_says_is_refused(tmp_path, text, options, cause):
    (tmp_path / "a.yaml").write_text(text or "{}")
    with pytest.raises(UgplError, match=re.escape(cause)):
        make_config(read_settings(tmp_path / "a.yaml", options), model="tiny")


def test_another_equation_leaves_the_guided_labeler_its_own_rate():
    labeler = make_config({"recipe": "guided", "method.flow_weight": 0.3}, model="full").labeler
    assert (labeler.kind, labeler.optimizer, labeler.rate) == ("guided", "adam", 3e-4)


def test_a_padded_number_is_decimal():
    config = make_config({"every": "010", "pseudo_share": "00.5", "seed": "0"}, model="tiny")
    assert (config.every, config.pseudo_share, config.seed) == (10, 0.5, 0)


def test_stages_may_share_their_lines(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "labeler: &x {steps: 7, batch: 3}\nsaliency: {<<: *x, batch: 5}"
    )
    saliency = make_config(read_settings(tmp_path / "a.yaml", {}), model="tiny").saliency
    assert (saliency.steps, saliency.batch) == (7, 5)


def test_the_guided_labeler_takes_the_weight_decay_that_is_given(clips, tmp_path):
    scales = []
    for name, more in (("usual", ()), ("decayed", ("--method.weight_decay", 1000))):
        run(*label(clips, tmp_path / name, *more))
        saved = checkpoint.load(tmp_path / name / "labeler.safetensors", "labeler")
        scales.append(saved.weights["top.bn.weight"].mean())
    rates = [
        3e-4 * rate_factor(replace(SPECS["guided"].schedules["tiny"], steps=3, full_at=None), x, 1)
        for x in range(3)
    ]
    assert scales == pytest.approx([1, np.prod([1 - 1000 * rate for rate in rates])], abs=1e-4)


def test_a_run_goes_on_with_its_own_settings_and_says_so(clips, trained, tmp_path):
    run(*train_command(clips, tmp_path, "--until", "pretrain"))
    assert "keeps its own settings: pretrain.steps 2" in run("train", "--out", tmp_path)[1]
    assert results(tmp_path) == results(trained)
    assert "differs in labeler.steps" in refused("train", "--out", tmp_path, "--labeler.steps", 4)
    assert "differs in model" in refused("train", "--out", tmp_path, "--model", "small")
    assert "another run" in refused("demo", "--out", tmp_path)


def test_neither_a_changed_default_nor_a_new_setting_locks_a_run_out(
    clips, trained, tmp_path, monkeypatch
):
    run(*train_command(clips, tmp_path, "--until", "pretrain"))
    record = json.loads((tmp_path / "run.json").read_bytes())
    del record["identity"]["method.rgb_weight"]  # as if this version had added it
    (tmp_path / "run.json").write_text(json.dumps(record))
    monkeypatch.setitem(RECIPES, "paper", Recipe(Method(flow_weight=0.9)))
    changed = train_command(clips, tmp_path, "--method.rgb_weight", 2)
    assert "differs in method.rgb_weight" in refused(*changed)
    run(*train_command(clips, tmp_path))
    assert results(tmp_path) == results(trained)


def test_a_later_versions_run_is_left_alone(clips, trained, tmp_path):
    out = shutil.copytree(trained, tmp_path / "run")
    record = json.loads((out / "run.json").read_bytes())
    for change in ({"format_version": 99}, {"identity": record["identity"] | {"depth": 1}}):
        (out / "run.json").write_text(json.dumps(record | change))
        before = contents(out)
        assert "later ugpl" in refused(*train_command(clips, out))
        assert contents(out) == before


@pytest.mark.parametrize(
    ("given", "share", "adversary"),
    [
        ({}, 0, 0),
        ({"labels": "x"}, 0.5, 0),
        ({"labeler.steps": 9}, 0.5, 0),
        ({"recipe": "paper"}, 0.5, 1),
    ],
)
def test_small_learns_from_the_masks_alone_unless_labels_are_asked_for(given, share, adversary):
    config = make_config(given, model="small")
    assert (config.pseudo_share, config.method.adversarial_weight) == (share, adversary)
