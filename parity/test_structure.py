"""Nothing exists in one mirror alone, and nothing lacks a case."""

import shutil
from pathlib import Path

import pytest

from parity.cases import CASES, ROWS
from parity.structure import differences, without_a_case
from ugpl import api
from ugpl.checkpoint import NETWORK_NAMES
from ugpl.config import MODELS, RECIPES

TORCH, MINDSPORE = (Path(__file__).parents[1] / name for name in api.MIRRORS.values())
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
    reference = api.open_backend("torch", "cpu")
    for network, recipe in [
        *((x, "paper") for x in NETWORK_NAMES),
        *(("labeler", x) for x in list(RECIPES)[1:]),
    ]:
        config = MODELS[model](recipe)
        arguments = network, config.architecture, config.method
        assert sound_port.backend.shapes(*arguments) == reference.shapes(*arguments)


@pytest.mark.parametrize(
    ("file", "added", "named"),
    [
        ("extra.py", "", "extra"),
        ("layers.py", "class Extra: ...", "layers.Extra"),
        ("layers.py", "def global_mean(x, axis): ...", "layers.global_mean"),
        ("layers.py", "def resize(x, like, aligned=True): ...", "layers.resize"),
        ("discriminator.py", "    def extra(self): ...", "discriminator.Discriminator.extra"),
    ],
)
def test_a_change_to_one_mirror_is_named(tmp_path, file, added, named):
    copy = shutil.copytree(MINDSPORE, tmp_path / "changed")
    with (copy / file).open("a") as source:
        source.write(added)
    assert [line.split(":")[0] for line in differences(TORCH, copy)] == [named]


def test_a_module_without_a_case_is_named():
    assert without_a_case(MINDSPORE, SUBJECTS - {"labeler.UADDM"}) == ["labeler.UADDM"]
