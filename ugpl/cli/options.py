"""These are the commands' options. This module imports nothing heavy, so `--help` is quick.

Each setting in `ugpl.config.schema` becomes an option here. Its value stays text until
`ugpl.config.loading` gives it its type, as it does for a config file's.
"""

import argparse
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ugpl.backends.chips import PRECISIONS
from ugpl.config.presets import MODELS, RECIPES
from ugpl.config.schema import PATH_LISTS, PATHS, STAGES, TYPES
from ugpl.errors import UgplError

FOLDERS = "gets <sequence>/<frame>.png"
SUPPLIED_FLOW = "<sequence>/<frame>.flo or pictures, in place of DIS"
RENDERED = ("overlay", "cutouts", "matte", "alpha", "palette", "coco", "yolo")
SOURCE = "VIDEO|FOLDER|DATA"
# `--help` lists these settings, each with its placeholder. It leaves the others to config.yaml.
LISTED = {
    "model": ("|".join(MODELS), "the networks; dino is the most accurate"),
    "recipe": ("|".join(RECIPES), "the equations, and the labeler"),
    "every": ("N", "keep each Nth mask, and score the labels on the rest"),
    "imagenet": ("NAME|FILE", "ImageNet weights: a Hugging Face name or a local file"),
    "trunk": ("NAME|FILE", "dino's frozen DINOv2: a Hugging Face name or a local file"),
    "init": ("FILE", "checkpoints to start from and to take the model from, or the word shipped"),
    "seed": ("N", "default: 0"),
    "data": ("DATA", "one or more datasets"),
    "sparse": ("DATA", "more datasets, whose masks --every leaves alone"),
    "val": ("DATA", "score on these, not on the data's own validation split"),
    "stills": ("DIR", "still images with masks, for pre-training"),
    "flow": ("DIR", SUPPLIED_FLOW),
    "labels": ("DIR", "another tool's pseudo labels, in place of the labeler's"),
    "pseudo_share": ("X", "of the frames without a mask, to train on (usually 0.5)"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UgplError(f"{message}. See `{self.prog} --help`.")

    def path(self, name: str, shown: str, about: str | None = None, **more: Any) -> None:
        self.add_argument(name, type=_path, metavar=shown, help=about, **more)

    def choice(self, name: str, choices: Iterable[str], about: str, **more: Any) -> None:
        self.add_argument(name, type=str.lower, choices=choices, help=about, **more)

    def flag(self, name: str, about: str) -> None:
        self.add_argument(name, action="store_true", help=about)

    def split(self, default: str | None, about: str = "where DATA has split lists") -> None:
        about += f" (default: {default})" * bool(default)
        self.choice("--split", ("train", "val", "all"), about, default=default)

    def place(self, onnx: bool = False, compiles: bool = True) -> None:
        """Add the options that say where a network runs."""
        backends = "torch, mindspore or onnx" if onnx else "torch or mindspore"
        self.add_argument("--backend", help=f"{backends} (default: what is installed)")
        devices = "cpu, cuda or Ascend, with :N for one of several (default: the best present)"
        self.add_argument("--device", help=devices)
        about = "of convolutions and activations (default: what suits the chip)"
        self.choice("--precision", (*PRECISIONS, "int8") if onnx else PRECISIONS, about)
        if compiles:
            self.flag("--compile", "use torch.compile (MindSpore always compiles)")

    def extra_outputs(self) -> None:
        self.flag("--overlay", "also write <sequence>/overlay.mp4")
        self.flag("--cutouts", "also write <sequence>/cutouts/<frame>.png, with alpha")

    def trunk_and_speed(self) -> None:
        self.flag("--fast", "run a dino model at a smaller size, for slightly worse maps")
        self.add_argument("--trunk", metavar=LISTED["trunk"][0], help=LISTED["trunk"][1])

    def settings(self, defaults: str, without: Iterable[str] = ()) -> None:
        """Add `--config`, and an option for each setting."""
        self.epilog = (
            f"{defaults} Every field of a run's config.yaml is an option, such as "
            "--labeler.steps 100. A run that has begun keeps the settings that are not given."
        )
        self.path("--config", "FILE", "settings in YAML, as in a run's config.yaml")
        for key in (x for x in TYPES if x not in ("precision", *without)):
            shown, about = LISTED.get(key, ("VALUE", argparse.SUPPRESS))
            several: dict = {"nargs": "+", "action": "extend"} if key in PATH_LISTS else {}
            self.add_argument(_dashed(f"--{key}"), dest=key, metavar=shown, help=about, **several)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    return _parser().parse_args([_dashed(x) for x in arguments])


def _dashed(argument: str) -> str:
    """An option's name may be typed as config.yaml has it, and in any letter case."""
    return re.sub(r"^--[^=]+", lambda name: name[0].lower().replace("_", "-"), argument)


def _path(text: str) -> Path:
    if not text:  # an unset shell variable, which would mean the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _level(text: str) -> int:
    if not text.isdecimal() or int(text) > 254:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 254")
    return int(text)


def _frames(text: str) -> list[range]:
    words = [
        re.fullmatch(r"(\d{1,9})(?:-(\d{1,9})|\.png)?", x) for x in re.findall(r"[^\s,;]+", text)
    ]
    spans = [range(int(x[1]), int(x[2] or x[1]) + 1) if x else range(0) for x in words]
    if not (spans and all(spans)):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a frame's number, or a span such as 40-45"
        )
    return spans


def _parser() -> Parser:
    parser = Parser(prog="ugpl", description="Find the salient object in video, from few masks.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Parser:
        return subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    demo = command("demo", "Run every stage on generated clips.")
    demo.path("--out", "RUN", "default: runs/<backend>-tiny")
    demo.place()

    frames = command("frames", "Write frames of a video, to draw masks on.")
    frames.path("source", SOURCE)
    frames.path("--out", "DIR", FOLDERS, required=True)
    chosen = frames.add_mutually_exclusive_group()
    chosen.add_argument("--every", type=_count, default=10, metavar="N", help="default: 10")
    about = "these frames, counted from 0, such as 15 27 40-45"
    chosen.add_argument(
        "--at", type=_frames, nargs="+", action="extend", default=[], metavar="N", help=about
    )

    check = command("check", "Say what a dataset holds, and list all of its problems.")
    check.path("data", "DATA")
    check.path("--out", "FILE", "the contact sheet (default: runs/check-<name>.html)")

    train = command("train", "Label every frame, train the saliency network, and score its maps.")
    train.path("--out", "RUN", "default: runs/<backend>-<model>")
    train.choice("--until", STAGES, "the last stage to run")
    about = "give one stage of this finished run a greater length, such as --saliency.steps 2000"
    train.path("--extend", "RUN", about)
    train.settings(
        "It trains full with the paper recipe, or without --data tiny on generated clips."
    )
    train.place()

    ablate = command("ablate", "Run one of the paper's ablation tables.")
    about = "its number in the paper, or gains: no pseudo labels, and no noise suppression"
    ablate.choice("table", ("3", "4", "5", "6", "gains"), about)
    ablate.path("--out", "DIR", "gets a run folder for each row", required=True)
    about = "such as 4, RF or M-50 (default: all)"
    ablate.add_argument("--rows", nargs="+", action="extend", metavar="ROW", help=about)
    ablate.settings("It trains full with the paper recipe, on every tenth mask.")
    ablate.place()

    label = command("label", "Spread a few masks to every frame.")
    label.path("data", "DATA", "a dataset")
    label.path("--out", "DIR", FOLDERS, required=True)
    label.path("--weights", "FILE", "a labeler (default: the tracker that ships)")
    label.flag("--tune", "first adapt the tracker to DATA's masks, in a few minutes")
    label.split("train")
    label.extra_outputs()
    label.settings(
        "With --model, --recipe or another setting for training, it trains a new labeler: "
        "by default small, with the guided recipe.",
        {*PATHS, "pseudo_share", "cache_limit"} - {"init"},
    )
    label.place(onnx=True)

    render = command("render", "Write labels or maps for an editor or a training tool.")
    render.path("maps", "MAPS", "labels or maps, in <sequence>/<frame>.png")
    render.path("--source", SOURCE, "the footage that they are of", required=True)
    several = {"nargs": "+", "action": "extend", "dest": "forms", "required": True}
    render.choice("--as", RENDERED, "one or more formats", **several)
    render.path("--out", "DIR", required=True)
    render.add_argument("--object", metavar="NAME", help="take this object alone")

    predict = command("predict", "Write a saliency map for every frame.")
    predict.path("source", "VIDEO|PICTURE|FOLDER|DATA")
    predict.path("--out", "DIR", FOLDERS, required=True)
    about = "a run's saliency.safetensors, or its export (default: the model that ships)"
    predict.path("--weights", "FILE", about)
    predict.trunk_and_speed()
    predict.path("--flow", "DIR", SUPPLIED_FLOW)
    predict.split("all")
    predict.extra_outputs()
    predict.place(onnx=True)

    evaluate = command("evaluate", "Score maps by the DAVSOD benchmark's protocol.")
    about = "for each method, a run or a folder of <sequence>/<frame>.png"
    evaluate.path("maps", "MAPS", about, nargs="+")
    about = "one or more datasets, or their masks alone"
    evaluate.path("--truth", "DATA", about, nargs="+", action="extend", required=True)
    evaluate.split(None, "default: val, train with --every, or what ugpl has labelled")
    about = "score pseudo labels on the masks that this withheld"
    evaluate.add_argument("--every", type=_count, default=1, metavar="N", help=about)
    evaluate.add_argument("--names", nargs="+", metavar="NAME", help="default: the folders' names")
    evaluate.path("--out", "DIR", "gets the tables in every format, and the curves")
    evaluate.flag("--json", "print one JSON object")

    compare = command("compare", "Say whether two folders of maps, or two runs, agree.")
    compare.path("first", "A")
    compare.path("second", "B")
    compare.path("--out", "FILE", "the page (default: runs/compare.html)")
    about = "grey levels that maps may differ by (default: 1)"
    compare.add_argument("--within", type=_level, default=1, metavar="N", help=about)

    inspect = command("inspect", "Say what a checkpoint is, and what it was trained on.")
    inspect.path("file", "FILE", "a checkpoint or an export, or shipped or shipped-labeler")
    inspect.flag("--json", "print all of its metadata as one JSON object")

    convert = command("convert", "Convert a checkpoint between .safetensors, .pth and .ckpt.")
    convert.path("source", "SOURCE")
    convert.path("target", "TARGET", "its extension sets the format")
    convert.choice("--names", ("mirror", "authors"), "the keys to write (default: mirror)")

    export = command("export", "Write a saliency network or a labeler as ONNX or MindIR.")
    export.path("source", "FILE", "a checkpoint (default: the model that ships)", nargs="?")
    export.flag("--labeler", "export the tracker that ships")
    export.path("target", "TARGET.onnx|.mindir")
    about = "the images that the file takes at once (default: 1)"
    export.add_argument("--batch", type=_count, default=1, metavar="N", help=about)
    export.trunk_and_speed()

    doctor = command("doctor", "Check the install, and take a training step on each device.")
    doctor.epilog = "Without --backend and --device, it tries all that it finds."
    doctor.place(compiles=False)
    return parser
