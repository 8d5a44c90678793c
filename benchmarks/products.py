"""ugpl's own ways, as contenders."""

import importlib
import math
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.baselines import steps_at_once
from benchmarks.timing import Work
from ugpl import api, checkpoint
from ugpl.backend import NETWORKS, SaliencyPredictor, in_words
from ugpl.chips import Chip
from ugpl.config import Config
from ugpl.data.batches import Batches
from ugpl.data.cache import Cache
from ugpl.data.clips import Clip
from ugpl.inference.engine import Engine
from ugpl.training.material import gather
from ugpl.training.metrics import read_rows
from ugpl.training.trial import random_batch, random_weights


class Place(NamedTuple):
    backend: str | None
    device: str | None
    precision: str | None
    compiled: bool = False


class WarmEngine:
    """It exports, compiles and calibrates once, and not for each run."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.network, self.team = engine, engine.network, engine.team
        self.file, self.int8 = engine.file, engine.int8
        self.predictor: SaliencyPredictor | None = None

    def saliency_predictor(self, clips: list[Clip]) -> SaliencyPredictor:
        self.predictor = self.predictor or self.engine.saliency_predictor(clips)
        return self.predictor


def described(place: Place) -> tuple[str, Chip, str]:
    """The framework, the chip, and all in words."""
    backend = api.open_backend(*place)
    return backend.name, backend.chip, in_words(backend)


def predict(place: Place, weights: Path, video: Path, out: Path) -> Work:
    """All of `ugpl predict`. The set-up has one whole run, as the command would take."""
    if place.precision == "int8":
        from ugpl.onnx_engine import int8  # an extra

        int8.LARGEST_CHANGE = math.inf  # random weights fare badly, but take the same time
    engine = WarmEngine(api.open_engine(weights, *place[:3], compiled=place.compiled))

    def work() -> int:
        shutil.rmtree(out, ignore_errors=True)
        api.predict(video, engine, out)
        return len(list(out.glob("*/*.png")))

    work()
    return work


def forward(place: Place, weights: Path) -> Work:
    """The baseline's own computation, with all three heads and every BatchNorm."""
    backend: Any = api.open_backend(*place)
    saved, mirror = checkpoint.load(weights, "saliency"), api.MIRRORS[backend.name]
    generator = importlib.import_module(f"{mirror}.saliency").Generator(saved.architecture)
    normalize = importlib.import_module(f"{mirror}.layers").normalize
    backend.prepare(generator, saved.weights, training=False)

    def heads(frame: Any, flow: Any) -> Any:
        rgb, motion, fused = generator(normalize(frame), normalize(flow))
        return rgb + motion + fused

    run, side = backend.on_arrays(heads), saved.architecture.size
    picture = np.random.default_rng(0).integers(0, 256, (1, 3, side, side), np.uint8)
    return lambda: sum(len(run(picture, picture)) for _ in range(3))


def step(place: Place, config: Config, stage: str) -> Work:
    backend = api.open_backend(*place)
    trainer = backend.trainer(stage, config, random_weights(backend, config, stage))
    batch, rates = random_batch(config, stage, "video"), dict.fromkeys(NETWORKS[stage], 1e-4)

    def work() -> int:
        for _ in range(steps_at_once(backend.device)):
            trainer.step("video", batch, rates)
        return len(trainer.read_metrics())  # which waits for the device

    return work


def input_pipeline(config: Config, data: Path, count: int) -> Work:
    cache = Cache(data.with_name("cache"), config.architecture.size)
    batches = Batches(
        "saliency", config, gather(replace(config, data=[str(data)])).train, [], cache
    )
    cache.fill_with_flow(batches.labelled, data)
    return lambda: sum(1 for _ in batches.stream(range(count)))


def waiting(place: Place, config: Config, out: Path) -> dict[str, float]:
    """Each stage's share of time spent waiting for data, over its last ten steps."""
    api.train(config, out, api.open_backend(*place))
    return {row["stage"]: row["waiting"] for row in read_rows(out / "metrics.jsonl")}
