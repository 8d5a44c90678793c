"""This times ugpl beside the plain ways of doing the same work. docs/speed.md has the results.

python -m benchmarks.speed [PART ...] [--backend NAME] [--device DEVICE] [--precision P|all]
                           [--compile]
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import baselines, products
from benchmarks.footage import SIZE, Footage
from benchmarks.products import Place
from benchmarks.timing import Contender, Work, apart, compare, of_command, once
from ugpl.backends.chips import precisions_of
from ugpl.backends.opening import MIRRORS
from ugpl.config.presets import MODELS
from ugpl.config.schema import TRAINED_STAGES
from ugpl.data.images import read_picture
from ugpl.models.registry import preset
from ugpl.system.failures import explained
from ugpl.training.settings import make_config

PARTS = (
    "shipped",
    "scaling",
    "predict",
    "loop",
    "length",
    "forward",
    "step",
    "waiting",
    "input",
    "help",
)

RESNETS = [name for name, x in MODELS.items() if not x.trunk]  # the models of the paper's networks


class Benchmark:
    """Each part is a method. Without PyTorch on this device, ugpl is timed alone."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.footage = Footage(folder, options.video)
        every = options.precision == "all"
        self.place = Place(options.backend, options.device, None if every else options.precision)
        self.framework, chip, words = apart(partial(products.described, self.place))
        self.on_cpu = chip.kind == "cpu"
        self.plain_device = chip.kind if find_spec("torch") and chip.kind != "ascend" else ""
        self.precisions = precisions_of(self.framework, chip) if every else [options.precision]
        self.compare = partial(compare, repeats=options.repeats)
        installed = [name for name in MIRRORS if find_spec(name)]
        both = self.on_cpu and not options.backend and not every
        self.frameworks = installed if both else [self.framework]
        print(f"Using {words}. Times are in seconds.")

    def shipped(self) -> None:
        alone = partial(baselines.network_alone, self._weights("full"), self.plain_device)
        contenders: dict[str, Contender] = (
            {"full's network alone": alone} if self.plain_device else {}
        )
        video = self.footage.video(length := 96 if self.on_cpu else 400)
        for name, fast in (("ugpl predict", False), ("ugpl predict --fast", True)):
            out = self.folder / name
            contenders[name] = partial(products.predict, self.place, None, video, out, fast)
        self.compare(
            f"The shipped model, from {length} frames of 480p to PNGs, for each", contenders
        )

    def scaling(self) -> None:
        """Time the whole command, in a new process each time. The first may export the network."""
        names = ("backend", "device", "precision")
        place = [f"--{k}={x}" for k, x in zip(names, self.place, strict=False) if x]
        print(
            f"\nugpl predict, as a command\n{'frames':>9}{'height':>9}{'seconds':>9}{'host GB':>9}"
        )
        for length, size in ((1, SIZE), (1, SIZE), (60, SIZE), (600, SIZE), (60, (3840, 2160))):
            video = apart(partial(self.footage.video, length, size))
            with TemporaryDirectory() as out:
                seconds, memory = of_command(
                    "-m", "ugpl", "predict", str(video), "--out", out, *place
                )
            print(f"{length:>9}{size[1]:>9}{seconds:>9.1f}{memory:>9.2f}", flush=True)

    def predict(self) -> None:
        weights = self._weights(self.options.model)
        alone = partial(baselines.network_alone, weights, self.plain_device)
        self._predict(
            self.options.model, weights, 8 if self.on_cpu else 400, {"the network alone": alone}
        )

    def loop(self) -> None:
        self._predict("small", self._weights("small"), 96 if self.on_cpu else 400, {})

    def length(self) -> None:
        weights, short = self._weights("small"), 48 if self.on_cpu else 400
        contenders: dict[str, Contender] = {
            f"{n} frames": partial(
                products.predict, self.place, weights, self.footage.video(n), self.folder / str(n)
            )
            for n in (short, 10 * short)
        }
        self.compare("ugpl predict, small, for each frame", contenders)

    def forward(self) -> None:
        weights = self._weights(self.options.model)
        plain = partial(baselines.network_alone, weights, self.plain_device)
        for name in self.frameworks:
            if name == "mindspore":  # in PyTorch, this is the baseline itself
                ours = partial(products.forward, self.place._replace(backend=name), weights)
                title = f"A forward pass of {self.options.model}, with all heads"
                self.compare(title, self._plain(name, plain) | {name: ours})

    def step(self) -> None:
        config, stage = preset(self.options.model, "paper"), self.options.stage
        batch = 2 if self.on_cpu and config.model == "full" else getattr(config, stage).batch
        config = replace(config, **{stage: replace(getattr(config, stage), batch=batch)})
        plain = partial(baselines.plain_step, config, stage, self.plain_device)
        for name in self.frameworks:
            contenders = self._plain(name, plain)
            for title, place in self._ways(name, self.place._replace(backend=name), name).items():
                contenders[title] = partial(products.step, place, config, stage)
            if name == "torch" and self.on_cpu:
                contenders["as many operations, as matrices"] = partial(
                    baselines.matrix_products, config, stage, self.plain_device
                )
            self.compare(f"A {stage} step of {config.model}, with a batch of {batch}", contenders)

    def waiting(self) -> None:
        data = self.footage.dataset()
        settings = {"data": data, "stills": data / "stills", "every": 4, "imagenet": None}
        config = make_config(
            settings | {f"{x}.steps": 20 for x in TRAINED_STAGES}, model="small", recipe="paper"
        )
        shares = apart(partial(products.waiting, self.place, config, self.folder / "run"))
        print("\nWaiting for data, small:", ", ".join(f"{k} {x:.1%}" for k, x in shares.items()))

    def input(self) -> None:
        arguments = preset("full", "paper"), self.footage.dataset(), 8
        contenders: dict[str, Contender] = {
            "a Pillow loop": partial(baselines.pillow_loop, *arguments),
            "ugpl": partial(products.input_pipeline, *arguments),
        }
        self.compare("The input pipeline of full, for each saliency batch", contenders)

    def help(self) -> None:
        self.compare("ugpl --help", {"ugpl": _asking_for_help})

    def _predict(self, model: str, weights: Path, length: int, first: dict[str, Contender]) -> None:
        video, plain = self.footage.video(length), self.folder / f"plain-{model}"
        loop = partial(baselines.plain_loop, weights, self.plain_device, video, plain)
        contenders = (first or {"a plain loop": loop}) if self.plain_device else {}
        places = self._ways("ugpl predict", self.place, self.framework)
        if self.on_cpu and self.framework == "torch" and not self.place.precision:
            places["ugpl predict, int8"] = Place("onnx", None, "int8")
        for name, place in places.items():
            contenders[name] = partial(products.predict, place, weights, video, self.folder / name)
        self.compare(f"{model}, from {length} frames of 480p video to PNGs, for each", contenders)
        if self.plain_device and first:
            apart(partial(once, loop))
        for name in places if self.plain_device else ():
            exact, found = _maps(plain), _maps(self.folder / name)
            print(
                f"{name}: maps within {np.abs(found - exact).max()} grey levels of the plain "
                f"loop's, which span {exact.min()} to {exact.max()}"
            )

    def _ways(self, title: str, place: Place, framework: str) -> dict[str, Place]:
        """List ugpl at this precision and, if that was asked for, under `torch.compile` too."""
        title += f", {place.precision}" if place.precision else ""
        compiled = {f"{title}, compiled": place._replace(compiled=True)}
        return {title: place} | (compiled if self.options.compile and framework == "torch" else {})

    def _plain(self, framework: str, contender: Callable[[], Work]) -> dict[str, Contender]:
        if framework == "mindspore" and self.on_cpu:
            contender = partial(baselines.capped_to_avx2, contender)
        return {"plain eager PyTorch": contender} if self.plain_device else {}

    def _weights(self, model: str) -> Path:
        if model == "small" and self.options.weights:
            return self.options.weights
        return apart(partial(self.footage.weights, model, self.framework))


def _maps(folder: Path) -> np.ndarray:
    return np.array([read_picture(x, "L") for x in sorted(folder.rglob("*.png"))], np.int16)


def _asking_for_help() -> Work:
    command = [sys.executable, "-m", "ugpl", "--help"]
    return lambda: bool(subprocess.run(command, capture_output=True, check=True))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PARTS)}")
    for option in ("--backend", "--device", "--precision"):
        parser.add_argument(option, type=str.lower)
    parser.add_argument(
        "--model", choices=RESNETS, default="full", help="of predict, forward and step"
    )
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    parser.add_argument("--stage", choices=TRAINED_STAGES[1:], default="labeler", help="of step")
    parser.add_argument("--video", type=Path, help="default: a generated scene")
    parser.add_argument("--weights", type=Path, help="of a trained small model (default: random)")
    parser.add_argument("--repeats", type=int, choices=range(1, 100), default=3, metavar="N")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}. Choose from: {', '.join(PARTS)}")
    try:
        with TemporaryDirectory() as scratch:
            benchmark = Benchmark(options, Path(scratch))
            for precision, part in product(benchmark.precisions, options.parts or PARTS):
                benchmark.place = benchmark.place._replace(precision=precision)
                getattr(benchmark, part)()
    except Exception as error:
        if not (message := explained(error)):
            raise
        sys.exit(message)


if __name__ == "__main__":
    main()
