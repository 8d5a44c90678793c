"""The commands' options. This module imports nothing heavy."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ugpl.chips import PRECISIONS
from ugpl.config import MODELS, RECIPES, STAGES
from ugpl.errors import UgplError

SPLITS = ("train", "val", "all")
FOLDERS_HELP = "gets <sequence>/<frame>.png"
FLOW_HELP = "<sequence>/<frame>.flo or pictures, in place of DIS"
SETTINGS_HELP = (
    "Any nested field of a run's config.yaml is an option too, such as --labeler.steps 100."
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UgplError(f"{message}. See `{self.prog} --help`.")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """The options, with the dotted ones in `settings`."""
    parser, commands = _parser()
    options, rest = parser.parse_known_args(arguments)
    options.settings = {}
    while rest:
        word = rest.pop(0)
        key, equals, value = word.removeprefix("--").partition("=")
        if not (word.startswith("--") and "." in key and hasattr(options, "config")):
            commands[options.command].error(f"Unknown option {word}")
        if not equals and (not rest or rest[0].startswith("--")):
            commands[options.command].error(f"{word} needs a value")
        options.settings[key.lower().replace("-", "_")] = value if equals else rest.pop(0)
    return options


def _path(text: str) -> Path:
    if not text:  # an unset shell variable, which would mean the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _parser() -> tuple[Parser, dict[str, Parser]]:
    parser = Parser(prog="ugpl", description="Find the salient object in video, from few masks.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Parser:
        added = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in ("demo", "train", "ablate", "label", "predict", "doctor"):
            predicts = name == "predict"
            backends = "torch, mindspore or onnx" if predicts else "torch or mindspore"
            added.add_argument("--backend", help=f"{backends} (default: what is installed)")
            added.add_argument(
                "--device",
                help="cpu, cuda or Ascend, with :N for one of several (default: the best present)",
            )
            added.add_argument(
                "--precision",
                type=str.lower,
                choices=(*PRECISIONS, "int8") if predicts else PRECISIONS,
                help="of convolutions and activations (default: what suits the chip)",
            )
        if name in ("demo", "train", "ablate", "label", "predict"):
            added.add_argument(
                "--compile",
                action="store_true",
                help="use torch.compile (MindSpore always compiles)",
            )
        return added

    def add_training(to: Parser, default_model: str, default_recipe: str) -> None:
        to.epilog = SETTINGS_HELP
        to.add_argument("--model", type=str.lower, choices=MODELS, help=f"default: {default_model}")
        to.add_argument(
            "--recipe", type=str.lower, choices=RECIPES, help=f"default: {default_recipe}"
        )
        to.add_argument(
            "--every",
            type=_count,
            metavar="N",
            help="keep each Nth mask, and score the labels on the rest",
        )
        to.add_argument(
            "--imagenet",
            metavar="NAME|FILE",
            help="ImageNet weights: a Hugging Face name or a local file",
        )
        to.add_argument(
            "--init",
            type=_path,
            nargs="+",
            action="extend",
            metavar="FILE",
            help="checkpoints that their stages start from",
        )
        to.add_argument("--seed", type=int, help="default: 0")
        to.add_argument(
            "--config",
            type=_path,
            metavar="FILE",
            help="settings in YAML, as in a run's config.yaml",
        )

    def add_data(to: Parser, default: str = "") -> None:
        to.add_argument(
            "--data",
            type=_path,
            nargs="+",
            action="extend",
            help=f"one or more datasets{default}",
        )
        to.add_argument(
            "--sparse",
            type=_path,
            nargs="+",
            action="extend",
            metavar="DATA",
            help="more datasets, whose masks --every leaves alone",
        )
        to.add_argument("--flow", type=_path, metavar="DIR", help=FLOW_HELP)
        to.add_argument(
            "--labels",
            type=_path,
            metavar="DIR",
            help="another tool's pseudo labels, in place of the labeler's",
        )
        to.add_argument(
            "--val",
            type=_path,
            nargs="+",
            action="extend",
            metavar="DATA",
            help="score on these, not on the data's own validation split",
        )
        to.add_argument(
            "--stills", type=_path, metavar="DIR", help="still images with masks, for pre-training"
        )
        to.add_argument(
            "--pseudo-share",
            type=float,
            metavar="X",
            help="of the frames without a mask, to train on (default: 0.5)",
        )

    def add_views(to: Parser) -> None:
        to.add_argument("--overlay", action="store_true", help="also write <sequence>/overlay.mp4")
        to.add_argument(
            "--cutouts",
            action="store_true",
            help="also write <sequence>/cutouts/<frame>.png, with alpha",
        )

    demo = command("demo", "Run every stage on generated clips.")
    demo.add_argument("--out", type=_path, metavar="RUN", help="default: runs/<backend>-tiny")

    frames = command("frames", "Write every Nth frame of a video, to draw masks on.")
    frames.add_argument("source", type=_path, metavar="VIDEO|FOLDER|DATA")
    frames.add_argument("--out", type=_path, required=True, metavar="DIR", help=FOLDERS_HELP)
    frames.add_argument("--every", type=_count, default=10, metavar="N", help="default: 10")

    check = command("check", "Say what a dataset holds, and list all of its problems.")
    check.add_argument("data", type=_path, metavar="DATA")
    check.add_argument(
        "--out",
        type=_path,
        metavar="FILE",
        help="the contact sheet (default: runs/check-<name>.html)",
    )

    train = command("train", "Label every frame, train the saliency network, and score its maps.")
    add_data(train, " (default: generated clips)")
    train.add_argument("--out", type=_path, metavar="RUN", help="default: runs/<backend>-<model>")
    train.add_argument(
        "--until", type=str.lower, choices=STAGES, default=STAGES[-1], help="the last stage to run"
    )
    add_training(train, "full, or tiny without --data", "paper")

    ablate = command("ablate", "Run one of the paper's ablation tables.")
    ablate.add_argument(
        "table",
        type=str.lower,
        choices=("3", "4", "5", "6", "gains"),
        help="its number in the paper, or gains: no pseudo labels, and no noise suppression",
    )
    ablate.add_argument(
        "--out", type=_path, required=True, metavar="DIR", help="gets a run folder for each row"
    )
    ablate.add_argument(
        "--rows",
        nargs="+",
        action="extend",
        metavar="ROW",
        help="such as 4, RF or M-50 (default: all)",
    )
    add_data(ablate)
    add_training(ablate, "full", "paper")

    label = command("label", "Spread a few masks to every frame.")
    label.add_argument("data", type=_path, metavar="DATA", help="a dataset")
    label.add_argument("--out", type=_path, required=True, metavar="DIR", help=FOLDERS_HELP)
    label.add_argument(
        "--weights",
        type=_path,
        metavar="FILE",
        help="a labeler (default: train one on DATA's masks)",
    )
    label.add_argument(
        "--split",
        type=str.lower,
        choices=SPLITS,
        default="train",
        help="where DATA has split lists (default: train)",
    )
    add_views(label)
    add_training(label, "small", "guided")

    predict = command("predict", "Write a saliency map for every frame.")
    predict.add_argument("source", type=_path, metavar="VIDEO|FOLDER|DATA")
    predict.add_argument(
        "--weights",
        type=_path,
        required=True,
        metavar="FILE",
        help="a run's saliency.safetensors, or its export as .onnx",
    )
    predict.add_argument("--out", type=_path, required=True, metavar="DIR", help=FOLDERS_HELP)
    predict.add_argument("--flow", type=_path, metavar="DIR", help=FLOW_HELP)
    predict.add_argument(
        "--split",
        type=str.lower,
        choices=SPLITS,
        default="all",
        help="where DATA has split lists (default: all)",
    )
    add_views(predict)

    evaluate = command("evaluate", "Score maps by the DAVSOD benchmark's protocol.")
    evaluate.add_argument(
        "maps",
        type=_path,
        nargs="+",
        metavar="MAPS",
        help="for each method, a run or a folder of <sequence>/<frame>.png",
    )
    evaluate.add_argument(
        "--truth",
        type=_path,
        nargs="+",
        action="extend",
        required=True,
        metavar="DATA",
        help="one or more datasets, or their masks alone",
    )
    evaluate.add_argument(
        "--split",
        type=str.lower,
        choices=SPLITS,
        help="default: val, train with --every, or what ugpl has labelled",
    )
    evaluate.add_argument(
        "--every",
        type=_count,
        default=1,
        metavar="N",
        help="score pseudo labels on the masks that this withheld",
    )
    evaluate.add_argument(
        "--names", nargs="+", metavar="NAME", help="the methods' (default: their folders')"
    )
    evaluate.add_argument(
        "--out", type=_path, metavar="DIR", help="gets the tables in every format, and the curves"
    )
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")

    convert = command("convert", "Convert a checkpoint between .safetensors, .pth and .ckpt.")
    convert.add_argument("source", type=_path, metavar="SOURCE")
    convert.add_argument(
        "target", type=_path, metavar="TARGET", help="its extension sets the format"
    )
    convert.add_argument(
        "--names",
        type=str.lower,
        choices=("mirror", "authors"),
        help="the keys to write (default: mirror)",
    )

    export = command("export", "Write a saliency network or a labeler as ONNX or MindIR.")
    export.add_argument("source", type=_path, metavar="FILE", help="a checkpoint")
    export.add_argument("target", type=_path, metavar="TARGET.onnx|.mindir")

    doctor = command("doctor", "Check the install, and take a training step on each device.")
    doctor.epilog = "Without --backend and --device, it tries all that it finds."
    return parser, dict(subparsers.choices)
