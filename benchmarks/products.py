"""These contenders do the work in ugpl's own ways."""

import math
import shutil
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.baselines import steps_at_once
from benchmarks.timing import Work
from ugpl.api.predict import write_predictions
from ugpl.api.train import train_run
from ugpl.backends.chips import Chip
from ugpl.backends.opening import open_backend
from ugpl.backends.predictor import on_arrays
from ugpl.backends.trainer import Trainer
from ugpl.backends.trial import random_batch, random_weights
from ugpl.config.schema import Config
from ugpl.data.cache import Cache
from ugpl.data.clips import Clip
from ugpl.formats import checkpoint
from ugpl.formats.log import read_rows
from ugpl.inference.engine import Engine, open_engine
from ugpl.models.registry import SPECS
from ugpl.models.sampling import TrainingSet
from ugpl.models.task import Predictors
from ugpl.rendering.extra_outputs import ExtraOutputs
from ugpl.system.threads import prefetch
from ugpl.training.batches import Batches
from ugpl.training.run_data import gather


class Place(NamedTuple):
    backend: str | None
    device: str | None
    precision: str | None
    compiled: bool = False


class WarmEngine(Engine):
    """It exports, compiles and calibrates once, and not for each run."""

    def predictors(self, clips: list[Clip]) -> Predictors:
        if "warm" not in vars(self):
            vars(self)["warm"] = super().predictors(clips)
        return vars(self)["warm"]


def described(place: Place) -> tuple[str, Chip, str]:
    """Return the framework, the chip, and all in words."""
    backend = open_backend(*place)
    return backend.name, backend.chip, str(backend)


def predict(place: Place, weights: Path | None, video: Path, out: Path, fast: bool = False) -> Work:
    """Time all of `ugpl predict`. The set-up has one whole run, as the command would take."""
    if place.precision == "int8" and weights:
        from ugpl.inference.onnx import int8

        int8.LARGEST_CHANGE = math.inf  # random weights fare badly, but take the same time
    opened = open_engine(weights, *place, fast=fast)
    engine = WarmEngine(*(getattr(opened, x.name) for x in fields(opened)))

    def work() -> int:
        shutil.rmtree(out, ignore_errors=True)
        write_predictions(video, engine, out, None, "all", ExtraOutputs())
        return len(list(out.glob("*/*.png")))

    work()
    return work


def forward(place: Place, weights: Path) -> Work:
    """Time the baseline's own computation, with all three heads and every BatchNorm."""
    backend, saved = open_backend(*place), checkpoint.load(weights, "saliency")
    generator = backend.prepare(backend.build(SPECS[saved.kind], saved), saved.weights, False)
    normalize = backend.find("networks.layers.normalize")

    def heads(frame: Any, flow: Any) -> Any:
        rgb, motion, fused = generator(normalize(frame), normalize(flow))
        return rgb + motion + fused

    run, side = on_arrays(backend, heads), saved.architecture.size
    picture = np.random.default_rng(0).integers(0, 256, (1, 3, side, side), np.uint8)
    return lambda: sum(len(run(picture, picture)) for _ in range(3))


def step(place: Place, config: Config, stage: str) -> Work:
    backend = open_backend(*place)
    trainer = Trainer(backend, config, stage, random_weights(backend, config, stage))
    batch, rates = random_batch(config, stage, "video"), dict.fromkeys(trainer.networks, 1e-4)

    def work() -> int:
        for _ in range(steps_at_once(backend.device)):
            trainer.step("video", batch, rates)
        return len(trainer.read_metrics())  # which waits for the device

    return work


def input_pipeline(config: Config, data: Path, count: int) -> Work:
    clips = gather(replace(config, data=[str(data)])).train
    frames = TrainingSet(config, clips, [], Cache(data.with_name("cache")), data)
    batches = Batches("saliency", frames)
    batches.task.fill_cache(frames, list)
    return lambda: sum(1 for _ in prefetch(batches, range(count)))


def waiting(place: Place, config: Config, out: Path) -> dict[str, float]:
    """Return each stage's share of time spent waiting for data, over its last ten steps."""
    train_run(config, out, open_backend(*place))
    return {row["stage"]: row["waiting"] for row in read_rows(out / "metrics.jsonl")}
