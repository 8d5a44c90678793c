"""This wrote files.tar.xz, with the code of afd3925, which has format version 1.

git archive afd3925 | tar -x -C OLD && PYTHONPATH=OLD python tests/version1/make.py
"""

import os
import shutil
import signal
import tarfile
from importlib import import_module
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from PIL import Image

from ugpl.cli import main
from ugpl.data import generated

ARCHIVE = Path(__file__).resolve().with_name("files.tar.xz")
SMALL = (
    "--model tiny --backend torch --device cpu --every 2 --architecture.size 32 "
    "--architecture.stem 2 --architecture.width 4 --architecture.detail 2 "
    "--architecture.discriminator 1 --labeler.steps 40"
)
TRAIN = f"train --data data --stills data/stills {SMALL} --pretrain.steps 40 --saliency.steps 40"
LABEL = f"label data {SMALL}"
STOPPED = {"paper": "saliency", "guided": "labeler"}  # each recipe's run, at step 38 of this stage


def ugpl(command, code=0):
    assert main(command.split()) == code


def stop(recipe, stage):
    trainer = import_module("torch_ref.backend").Trainer
    step, taken = trainer.step, count(1)

    def stopping(self, *arguments):
        if self.stage == stage and next(taken) == 38:
            signal.raise_signal(signal.SIGTERM)
        step(self, *arguments)

    with mock.patch.object(trainer, "step", stopping):
        ugpl(f"{TRAIN} --recipe {recipe} --out stopped-{recipe}", 128 + signal.SIGTERM)


def write_all():
    generated.generate(Path("data"), clips={"train": 2, "val": 1}, frames=5, stills=3)
    for path in Path("data").rglob("*.png"):
        Image.open(path).resize((48, 36), Image.Resampling.NEAREST).save(path)
    for recipe in ("paper", "released", "guided"):
        ugpl(f"{TRAIN} --recipe {recipe} --out {recipe}")
        shutil.rmtree(f"{recipe}/cache")
    for recipe, stage in STOPPED.items():
        stop(recipe, stage)
    ugpl(f"{LABEL} --out labelled")
    ugpl("label data --weights labelled/labeler.safetensors --every 2 --out relabelled")
    ugpl("export paper/saliency.safetensors saliency.onnx")
    ugpl("convert guided/labeler.safetensors labeler.pth")
    # These are large or name the host, and nothing reads them back.
    for path in [*Path().rglob("*.html"), *Path().rglob("events.*"), *Path().rglob("preview.png")]:
        path.unlink()
    for path in Path().glob("*/config.yaml"):
        path.write_text(path.read_text().replace(f"{Path.cwd()}/", ""))


def anonymous(member):
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_all()
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(".", filter=anonymous)
