"""This times `ugpl label`, as a command and in Python. docs/speed.md has the results.

python -m benchmarks.labelling VIDEO MASKS [PART ...] [--precision P]

MASKS is a folder with a mask for each of the video's frames. A longer clip plays them back and
forth. Further objects are the object's upper half, and its right half.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

import ugpl
from benchmarks import baselines
from benchmarks.footage import Footage
from benchmarks.timing import Contender, Work, apart, compare, of_command
from ugpl.data import names
from ugpl.data.images import write_png
from ugpl.data.masks import Mask

PARTS, PLAYED = ("frame", "length"), 31


def shots(options: argparse.Namespace, length: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    masks = (Mask((path,)).read() for path in names.files(options.masks))
    pairs = list(islice(zip(ugpl.read_frames(options.video), masks, strict=False), PLAYED))
    return islice(cycle(pairs + pairs[-2:0:-1]), length)


def in_python(options: argparse.Namespace, count: int) -> Work:
    frames, masks = zip(*shots(options, 21), strict=True)
    labeler, given = ugpl.load_labeler(precision=options.precision), {}
    for index in (0, 10, 20):
        rows, columns = np.nonzero(masks[index])
        owners = 1 + (rows < rows.mean()) * (count > 1) * (
            1 + (columns > columns.mean()) * (count > 2)
        )
        given[index] = np.zeros_like(masks[index])
        given[index][rows, columns] = owners
    return lambda: len(labeler.label(frames, given)) - len(given)


def dataset(options: argparse.Namespace, root: Path, length: int) -> Path:
    for folder in ("videos", "masks/clip"):
        (root / folder).mkdir(parents=True)
    with av.open(str(root / "videos/clip.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=24, options={"preset": "veryfast"})
        for index, (frame, mask) in enumerate(shots(options, length)):
            if not index:
                stream.height, stream.width = mask.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
            if index % 10 == 0:
                write_png(root / f"masks/clip/{index:05d}.png", mask)
        container.mux(stream.encode())
    return root


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.labelling")
    for name in ("video", "masks"):
        parser.add_argument(name, type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--precision")
    options = parser.parse_args()
    more = ["--overlay"] + [f"--precision={options.precision}"] * bool(options.precision)

    def timed(title: str, data: Path) -> None:
        seconds, memory = of_command(
            "-m", "ugpl", "label", str(data), "--out", f"{data}-labels", *more
        )
        print(f"{title}: {seconds:.1f} s, {memory:.2f} GB", flush=True)

    with TemporaryDirectory() as scratch:
        if "frame" in options.parts:
            full = apart(partial(Footage(Path(scratch), None).weights, "full", "torch"))
            contenders: dict[str, Contender] = {
                "full's network alone": partial(baselines.network_alone, full, "cpu")
            }
            contenders |= {f"{n} objects": partial(in_python, options, n) for n in (1, 2, 3)}
            compare("Labeler.label, for each frame without a mask", contenders, 1)
        if "length" in options.parts:
            for length in (50, 500):
                data = dataset(options, Path(scratch, str(length)), length)
                timed(f"{length} frames, every tenth masked", data)
            write_png(data / "masks/clip/00255.png", list(shots(options, 256))[-1][1])
            timed("One more mask", data)


if __name__ == "__main__":
    main()
