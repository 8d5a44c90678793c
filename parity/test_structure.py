"""Nothing exists in one mirror alone, and nothing lacks a case."""

import shutil
from itertools import product
from pathlib import Path

import pytest

from parity.cases.table import CASES, ROWS
from parity.checks.structure import differences, without_a_case
from ugpl.backends.opening import MIRRORS, open_backend
from ugpl.config.presets import MODELS, RECIPES
from ugpl.models.registry import SPECS, preset

TORCH, MINDSPORE = (Path(__file__).parents[1] / name for name in MIRRORS.values())
SUBJECTS = {case.subject for case in ROWS}


def test_same_files_classes_and_signatures():
    assert differences(TORCH, MINDSPORE) == []


def test_everything_has_a_case():
    assert without_a_case(MINDSPORE, SUBJECTS) == []
    assert len(CASES) == len(ROWS), "two cases have one name"


@pytest.mark.parametrize("model", MODELS)
def test_same_parameters(model, sound_port):
    """Without PyTorch, each case compares its tensors' names and shapes with the recording's."""
    pytest.importorskip("torch")
    reference = open_backend("torch", "cpu")
    specs = [x for x in SPECS.values() if x.fits(MODELS[model].architecture)]
    for spec, recipe in product(specs, RECIPES):
        ours, theirs = (
            x.outline(spec, preset(model, recipe)) for x in (sound_port.backend, reference)
        )
        assert (ours.shapes, {*ours.trained}, ours.norms) == (
            theirs.shapes,
            {*theirs.trained},
            theirs.norms,
        )


@pytest.mark.parametrize(
    ("file", "added", "named"),
    [
        ("extra.py", "", "extra"),
        ("step.py", "class Extra: ...", "step.Extra"),
        ("precision.py", "def widened(x, axis): ...", "precision.widened"),
        ("precision.py", "def matched(x, like=None): ...", "precision.matched"),
        ("networks/cfgmm.py", "    def extra(self): ...", "networks.cfgmm.CFGMM.extra"),
    ],
)
def test_a_change_to_one_mirror_is_named(tmp_path, file, added, named):
    copy = shutil.copytree(MINDSPORE, tmp_path / "changed")
    with (copy / file).open("a") as source:
        source.write(added)
    assert [line.split(":")[0] for line in differences(TORCH, copy)] == [named]


def test_a_module_without_a_case_is_named():
    assert without_a_case(MINDSPORE, SUBJECTS - {"matching.UADDM"}) == ["networks.matching.UADDM"]
