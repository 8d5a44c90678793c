"""This measures what each of the paper's ideas adds to `dino`. docs/results.md has the table.

python -m benchmarks.gains DAVIS DUTS OUT [--every N] [--rows ROW ...] [--steps N] [--seeds N]
                           [--set KEY=VALUE ...]

OUT is a run of the shipped settings, up to its labels. Each row is then a short saliency stage from
that run's pre-training, on its cached features. Its score is S of the glance alone, on every sixth
validation frame. Rows that are finished are kept in OUT/gains.json, so it can be stopped.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import cv2
import numpy as np

from ugpl.api.train import train_run
from ugpl.backends.backend import Backend
from ugpl.backends.opening import open_backend
from ugpl.backends.predictor import on_arrays, trunk_predictor
from ugpl.backends.trainer import Trainer
from ugpl.backends.trial import random_weights
from ugpl.config.loading import as_config, flatten
from ugpl.config.schema import Config, Settings
from ugpl.data.cache import Cache
from ugpl.data.clips import Clip, Frame
from ugpl.data.images import output_map, size_of
from ugpl.evaluation.measures import structure
from ugpl.formats import checkpoint
from ugpl.formats.tensors import Weights
from ugpl.models.dino import motion
from ugpl.models.dino.looking import inputs_of
from ugpl.models.registry import SPECS
from ugpl.models.sampling import TrainingSet, seeded
from ugpl.models.task import Arrays, Predictor, in_batches
from ugpl.system.files import write_json
from ugpl.system.threads import prefetch
from ugpl.training.batches import Batches
from ugpl.training.run_data import gather
from ugpl.training.schedule import rate_factor
from ugpl.training.settings import make_config, read_settings
from weights_convert.dinov2 import read_trunk

SHIPPED = Path(__file__).parents[1] / "configs/shipped.yaml"
ADVERSARY = {"method.adversarial_weight": 1.0}
SUPPRESSION = {"method.noise_suppression": True}
AWAKE = SUPPRESSION | {"discriminator_rate": 2e-3}  # at the paper's rate it stays at chance
AGREEMENT = {"method.label_weight": "agreement"}
ROWS: dict[str, Settings] = {
    "masks": {"pseudo_share": 0.0},
    "pseudo": {},
    "adversary": ADVERSARY,
    "suppression": ADVERSARY | SUPPRESSION,
    "corrupted": {},
    "corrupted-suppression": ADVERSARY | SUPPRESSION,
    "corrupted-awake": AWAKE,
    "corrupted-agreement": AGREEMENT,
    "awake": AWAKE,
    "doubt": {"method.label_weight": "doubt"},
    "agreement": AGREEMENT,
}
MEASURES = ("S", "discriminator's loss", "trust in labels", "in corrupted ones")
View = tuple[tuple[str, np.ndarray], Arrays]  # a frame's clip and mask, and the head's inputs


class Corrupted(Cache):
    """Half of the pseudo labels have drifted off the object, and grown or shrunk."""

    def get(self, frame: Frame, *names: str) -> list[np.ndarray]:
        arrays, random = super().get(frame, *names), seeded(0, frame[0].name, frame[1])
        if frame[1] not in frame[0].masks and random.random() < 0.5:
            at = names.index("view-mask")
            arrays[at] = np.array([[corrupted(random, x[0])] for x in arrays[at]])
        return arrays


def corrupted(random: np.random.Generator, label: np.ndarray) -> np.ndarray:
    side = len(label)
    move = cv2.getRotationMatrix2D(
        (side / 2, side / 2), random.normal(0, 10), random.uniform(0.7, 1.3)
    )
    shift = np.c_[np.zeros((2, 2)), random.normal(0, side / 10, 2)]
    return cv2.warpAffine(label, move + shift, (side, side))


@dataclass
class Bench:
    backend: Backend
    data: TrainingSet
    start: Weights
    views: list[View]

    def measure(self, config: Config, corrupts: bool) -> list[float]:
        cache = (Corrupted if corrupts else Cache)(self.data.cache.folder)
        batches, schedule = (
            Batches("saliency", replace(self.data, config=config, cache=cache)),
            config.saliency,
        )
        weights = random_weights(self.backend, config, "saliency") | {"saliency": self.start}
        trainer = Trainer(self.backend, config, "saliency", weights)
        for step, (name, batch) in enumerate(prefetch(batches, range(schedule.steps or 0))):
            factor = rate_factor(schedule, step, batches.epoch_steps)
            rates = schedule.rate * factor, config.discriminator_rate * factor
            trainer.step(name, batch, dict(zip(trainer.networks, rates, strict=True)))
        loss, weights = (
            fmean(x["discriminator"] for x in trainer.read_metrics()[-50:]),
            trainer.weights(),
        )
        return [self._score(weights["saliency"]), loss, *self._trust(weights["discriminator"])]

    def _score(self, weights: Weights) -> float:
        head = on_arrays(self.backend, self._network("dino", weights))

        def scored(item: tuple[tuple[str, np.ndarray], np.ndarray]) -> tuple[str, float]:
            (name, mask), logits = item
            return name, structure(
                output_map(1 / (1 + np.exp(-logits.clip(-30))), size_of(mask)), mask
            )

        found = in_batches(lambda tokens, frame, motion: head(tokens, frame, motion), self.views)
        scores = list(prefetch(scored, found))
        return fmean(fmean(s for x, s in scores if x == name) for name in dict(scores))

    def _trust(self, weights: Weights) -> list[float]:
        """Return the discriminator's mean confidence in pseudo labels, and in corrupted ones."""
        judge, random = (
            on_arrays(self.backend, self._network("discriminator", weights).predict),
            seeded(0, "trust"),
        )
        labels = [self.data.cache.get(x, "view-mask")[0][0, 0] for x in self.data.pseudo[::10]]
        both = labels, [corrupted(random, x) for x in labels]
        return [
            float(judge(np.array([[motion.within(x, len(x) // 2)] for x in each])).mean())
            for each in both
        ]

    def _network(self, kind: str, weights: Weights) -> Any:
        return self.backend.prepare(
            self.backend.build(SPECS[kind], self.data.config), weights, False
        )


def validation_views(clips: list[Clip], trunk: Predictor, side: int) -> Iterator[View]:
    moments = ((x, y) for x in clips for y in motion.moments(x, side, list(x.masks)[1:-1:6]))
    inputs = (((x.name, x.masks[y.position].read()), inputs_of(y, side)) for x, y in moments)
    for (note, own), tokens in in_batches(trunk, ((x, {"frame": x[1]["frame"]}) for x in inputs)):
        yield note, own | {"tokens": tokens.astype(np.float16)}


def prepared(backend: Backend, config: Config, out: Path) -> Bench:
    if not (out / "scores.json").exists():
        train_run(config, out, backend, "labels")
    found, sizes = gather(config), config.architecture.in_training
    trunk = trunk_predictor(backend, sizes, read_trunk(str(config.trunk), sizes))
    clips = [clip.thinned(config.every) for clip in found.train]
    data = TrainingSet(config, clips, found.stills, Cache(out / "cache"), out / "labels", trunk)
    SPECS["dino"].task(config).fill_cache(data, list)
    start = checkpoint.load(out / "pretrain.safetensors", "pretrain").weights
    return Bench(backend, data, start, list(validation_views(found.val, trunk, sizes.trunk_size)))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gains")
    for name in ("data", "stills", "out"):
        parser.add_argument(name, type=Path)
    for name, default in (("every", 10), ("steps", 200), ("seeds", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    for name in ("backend", "device", "precision"):
        parser.add_argument(f"--{name}", default="bf16" if name == "precision" else None)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--set", nargs="+", default=[], help="settings over the shipped ones")
    options = parser.parse_args()
    given = read_settings(
        SHIPPED,
        {x: getattr(options, x) for x in ("data", "stills", "every", "precision")}
        | dict(x.split("=", 1) for x in options.set),
    )
    backend, file = (
        open_backend(options.backend, options.device, options.precision),
        options.out / "gains.json",
    )
    bench = prepared(backend, make_config(given, model="dino"), options.out)
    done = json.loads(file.read_bytes()) if file.exists() else {}
    print(f"{'row':<24}", "S by seed; mean, deviation;", "; ".join(MEASURES[1:]))
    for row in options.rows:
        keys = [f"{row} {options.steps} {seed}" for seed in range(options.seeds)]
        for seed, key in ((x, key) for x, key in enumerate(keys) if key not in done):
            own = {
                "seed": seed,
                "saliency.steps": options.steps,
                "saliency.warmup": options.steps // 10,
            }
            config = as_config(flatten(asdict(bench.data.config)) | own | ROWS[row])
            done[key] = bench.measure(config, row.startswith("corrupted"))
            write_json(file, done)
        scores, *others = zip(*(done[key] for key in keys), strict=True)
        spread = stdev(scores) if scores[1:] else 0.0
        print(
            f"{row:<24}",
            *(f"{x:.4f}" for x in (*scores, fmean(scores), spread, *map(fmean, others))),
            flush=True,
        )


if __name__ == "__main__":
    main()
