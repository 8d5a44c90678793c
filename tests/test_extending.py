"""The worked example of docs/extending.md, copied from that page into a checkout."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.support import ROOT, load, rows
from ugpl.formats import checkpoint

GUIDE = (ROOT / "docs/extending.md").read_text("utf-8")
BLOCK = re.compile(r"^`(\S+)`(?:, before the line `([^\n]+)`)?:\n\n```\w+\n(.*?)```", re.M | re.S)
COMMANDS = """if True:
    import json, sys
    from ugpl.cli import main
    sys.exit(any(main(command) for command in json.loads(sys.argv[1])))
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root, edited = tmp_path_factory.mktemp("checkout"), {}
    for folder in ("ugpl", "torch_ref", "ms_impl", "weights_convert", "parity"):
        shutil.copytree(ROOT / folder, root / folder)
    shutil.copy(ROOT / "pyproject.toml", root)
    for name, mark, code in BLOCK.findall(GUIDE):
        path = root / name
        assert path.exists() == bool(mark), "a block is a new file, or goes before a line"
        if mark:
            edited[name] = code.count("\n")
            code = re.sub(rf"^(?= *{re.escape(mark)})", code, path.read_text(), count=1, flags=re.M)
        path.parent.mkdir(exist_ok=True)
        path.write_text(code)
    assert edited == {"ugpl/models/registry.py": 1, "parity/cases/table.py": 4}
    return root


def python(checkout, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=checkout, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_it_trains_predicts_converts_and_exports(checkout, clips):
    shutil.copytree(clips, checkout / "DATA")
    shown = [shlex.split(x) for x in re.findall(r"^ugpl (.+)$", GUIDE.split("### 6.")[1], re.M)]
    assert [command[0] for command in shown] == ["train", "predict", "convert", "export", "export"]
    more = [
        "predict DATA --weights toy.ckpt --backend mindspore --out ckpt",
        "predict DATA --weights toy.onnx --out onnx",
        "train --config RUN/config.yaml --backend mindspore --out PORTED",
    ]
    python(checkout, "-c", COMMANDS, json.dumps(shown + [x.split() for x in more]))

    saved = checkpoint.load(checkout / "RUN/saliency.safetensors", "saliency")
    assert (saved.kind, saved.flow, len(saved.weights)) == ("toy", None, 7)
    assert not (checkout / "RUN/discriminator.safetensors").exists()
    losses, ported = ([row["loss"] for row in rows(checkout / x)] for x in ("RUN", "PORTED"))
    assert losses[-1] < losses[0] / 2
    assert ported == pytest.approx(losses, rel=0.01)
    expected = np.int16(load(checkout / "RUN/maps/val-00/00003.png"))
    assert np.ptp(expected) > 50
    for folder in ("maps", "ckpt", "onnx"):
        assert np.abs(load(checkout / folder / "val-00/00003.png") - expected).max() <= 1
    assert (checkout / "toy.mindir").stat().st_size


def test_its_parity_rows_pass_and_leave_nothing_without_a_case(checkout):
    chosen = "toy or test_same_files or test_everything_has"
    assert "8 passed" in python(checkout, "-m", "pytest", "parity", "-k", chosen)
