"""This times every command and Python call, on a small and a large input.

python -m benchmarks.commands VIDEO MASKS [NAME ...]

MASKS is a folder with a mask for each of the video's frames. Where a user could write a short
script in place of a command, that script is timed beside it. docs/speed.md has the results.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import ugpl
from benchmarks import scripts
from benchmarks.footage import Footage
from benchmarks.labelling import dataset, shots
from benchmarks.timing import apart, of_command
from ugpl.data.images import write_png

SIZES = {"small": (12, "tiny"), "large": (120, "full")}  # frames, and the model of a checkpoint
SHORT = "--model tiny --labeler.steps 20 --saliency.steps 20 --backend torch"
# Each has ugpl's arguments, and any script with its own. They run in a folder of the inputs.
COMMANDS = {
    "frames": ("frames data --out frames", scripts.FRAMES),
    "check": ("check data --out check.html", None),
    "predict": ("predict data --out maps", None),
    "label": ("label data --out labels", None),
    "render": ("render soft --source data --as cutouts --out rendered", scripts.CUTOUTS),
    "evaluate": ("evaluate soft --truth truth", scripts.EVALUATE),
    "compare": ("compare soft softer --within 254 --out compare.html", scripts.COMPARE),
    "train": (f"train --data data {SHORT} --out run", None),
    "ablate": (f"ablate gains --data data --every 2 {SHORT} --out gains", None),
    "inspect": ("inspect model.safetensors", scripts.INSPECT),
    "convert": ("convert model.safetensors model.pth", scripts.CONVERT),
    "export": ("export model.safetensors model.onnx", None),
    "demo": ("demo --backend torch --out demo", None),
    "doctor": ("doctor", None),
}
WITHOUT_INPUT = ("demo", "doctor")
CALLS = ("load", "load_labeler", "read_frames", "Saliency.predict", "Labeler.label", "score")


def prepare(options: argparse.Namespace, root: Path, length: int, model: str) -> None:
    dataset(options, root / "data", length)
    for index, (_, mask) in enumerate(shots(options, length)):
        soft, softer = (cv2.GaussianBlur(mask, (0, 0), x) for x in (2, 2.1))
        for name, grey in (("truth", mask), ("soft", soft), ("softer", softer)):
            (root / name / "clip").mkdir(parents=True, exist_ok=True)
            write_png(root / name / f"clip/{index:05d}.png", grey)
    apart(partial(Footage(root, None).weights, model, "torch")).rename(root / "model.safetensors")


def seconds_of(call: Callable[[], object] | None) -> float | None:
    started = time.perf_counter()
    return None if call is None else (call(), time.perf_counter() - started)[1]


def python_calls(root: Path, names: list[str]) -> list[tuple[str, float | None, float | None]]:
    """Return each call's seconds, and those of the plain way."""
    video = root / "data/videos/clip.mp4"
    frames = list(ugpl.read_frames(video))
    maps, masks = (
        [cv2.imread(str(x), 0) for x in sorted(root.glob(f"{k}/clip/*"))] for k in ("soft", "truth")
    )
    given = {index: masks[index] for index in range(0, len(masks), 10)}
    saliency, labeler = _shipped(), ugpl.load_labeler()
    ugpl.score(np.array(maps[:1]), masks[:1])  # so that no import is timed

    def pairs() -> Iterator[tuple]:
        yield ugpl.load, None
        yield ugpl.load_labeler, None
        yield lambda: list(ugpl.read_frames(video)), partial(scripts.read_frames, video)
        yield partial(saliency.predict, frames), None
        yield partial(labeler.label, frames, given), None
        yield partial(ugpl.score, maps, masks), partial(scripts.score, maps, masks)

    chosen = ((name, x) for name, x in zip(CALLS, pairs(), strict=True) if name in names)
    return [(name, seconds_of(ours), seconds_of(plain)) for name, (ours, plain) in chosen]


def show(name: str, size: str, ours: float | None, plain: float | None) -> None:
    beside = f"{plain:>8.2f} s by a script, {plain / ours:.1f} times" if plain and ours else ""
    print(
        f"{name:<17}{size:<6}{ours:>8.2f} s{beside}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.commands")
    for name in ("video", "masks"):
        parser.add_argument(name, type=Path)
    parser.add_argument("names", nargs="*", default=[*COMMANDS, *CALLS], help="default: all")
    options = parser.parse_args()
    apart(_export_once)
    for size, (length, model) in SIZES.items():
        with TemporaryDirectory() as scratch:
            prepare(options, root := Path(scratch), length, model)
            for name, (arguments, script) in COMMANDS.items():
                if name in options.names and (size == "small" or name not in WITHOUT_INPUT):
                    ours = of_command("-m", "ugpl", *arguments.split(), folder=root)[0]
                    plain = of_command("-c", script, folder=root)[0] if script else None
                    show(name, size, ours, plain)
            if {*CALLS} & {*options.names}:
                for name, own, other in apart(partial(python_calls, root, options.names)):
                    show(name, size, own, other)


def _shipped() -> ugpl.Saliency:
    network = ugpl.load()
    assert isinstance(network, ugpl.Saliency)
    return network


def _export_once() -> None:
    """The first call on a host exports each network, and no later one does."""
    frames = np.zeros((2, 64, 64, 3), np.uint8)
    _shipped().predict(frames)
    ugpl.load_labeler().label(frames, {0: np.pad(np.ones((32, 32), bool), 16)})


if __name__ == "__main__":
    main()
