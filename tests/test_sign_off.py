"""docs/sign-off.md is followed word for word, on two hosts that each lack one framework."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import HIDING, ROOT

CHECKOUT = ("ugpl", "torch_ref", "ms_impl", "weights_convert", "parity")
# The suite runs all of the generated cases by itself, so here one stands for them.
SHORTER = "-k 'test_own or (test_case and layers.normalize)'"


def follow(heading, host, lacking, **variables):
    page = (ROOT / "docs/sign-off.md").read_text("utf-8")
    section = page.split(f"## {heading}\n")[1].split("\n## ")[0]
    exports, commands = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    assert re.findall(r"(\w+)=", exports) == list(variables)
    for name in CHECKOUT:
        shutil.copytree(ROOT / name, host / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", host)
    (host / "sitecustomize.py").write_text(HIDING.format(lacking))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    own = {"PATH": path, "PYTHONPATH": host, "PYTEST_ADDOPTS": SHORTER} | variables
    environment = os.environ | {name: str(x) for name, x in own.items()}
    for line in commands.splitlines():
        command, code = line.split("    # ")
        done = subprocess.run(
            command, shell=True, cwd=host, env=environment, capture_output=True, text=True
        )
        assert done.returncode == int(code), f"{command}\n{done.stdout}\n{done.stderr}"


@pytest.mark.slow
def test_the_page_signs_tiny_off(clips, trained, tmp_path):
    gpu, npu = tmp_path / "gpu host", tmp_path / "elsewhere/npu"
    weights = trained / "saliency.safetensors"
    follow("On the GPU host", gpu, "mindspore", WEIGHTS=weights, DATA=clips, DEVICE="cpu")
    npu.mkdir(parents=True)
    shutil.move(gpu / "bundle.tar", npu)
    shutil.rmtree(gpu)
    follow("On the Ascend host", npu, "torch", DEVICE="cpu")
    model, planted = (
        json.loads((npu / f"signed/{x}/report.json").read_bytes()) for x in ("model", "planted")
    )
    assert (model["result"], model["levels"]["own"]["runs"]) == ("passed", 4)
    assert model["port"]["framework"].startswith("MindSpore")
    assert len(model["float16"]["ranges"]) > 100
    assert re.fullmatch(r"activation of .*(bn\d?|downsample\.1)", planted["failures"][0]["where"])
