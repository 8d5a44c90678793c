"""One function for each command: it reads the options, calls `ugpl.api` and prints the result."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ugpl import api
from ugpl.backend import Backend
from ugpl.console import say
from ugpl.data import generated
from ugpl.errors import UgplError
from ugpl.settings import make_config, read_options

CONFIG_OPTIONS = ("data", "val", "stills", "init", "model", "recipe", "every", "imagenet", "seed")
TITLES = {"labels": "Pseudo labels", "maps": "Saliency maps"}


def demo(options: Namespace) -> None:
    train(Namespace(**vars(options), config=None, until="saliency"))


def train(options: Namespace) -> None:
    settings = _settings(options)
    if settings.get("data"):
        config = make_config(settings, default_model="full")
    else:
        config = make_config({"every": generated.EVERY, **settings}, default_model="tiny")
    backend = _backend(options)
    out = options.out or Path("runs", f"{backend.name}-{config.model}")
    for name, scores in api.train(config, out, backend, options.until).items():
        print(f"{TITLES[name]}: {scores}")
    print(f"The run is in {out}")


def label(options: Namespace) -> None:
    settings = _settings(options)
    if options.weights is None:
        config = make_config(settings | {"val": [], "stills": None}, default_model="small")
        backend = _backend(options)
        scores = api.train_and_label(config, options.out, backend, options.split)
    else:
        if unused := [key for key in settings if key not in ("data", "every")]:
            raise UgplError(
                f"{unused[0]} is a setting for training, but --weights skips that. Drop one."
            )
        every = make_config(settings, default_model="small").every
        backend = _backend(options)
        scores = api.label(
            options.data, options.weights, options.out, backend, every, options.split
        )
    if scores:
        print(f"{TITLES['labels']}: {scores}")
    print(f"The labels are in {options.out}")


def predict(options: Namespace) -> None:
    backend = _backend(options)
    api.predict(options.source, options.weights, options.out, backend, options.flow, options.split)
    print(f"The maps are in {options.out}")


def evaluate(options: Namespace) -> None:
    scores = api.evaluate(options.maps, options.truth, options.split, options.every)
    if options.json:
        print(json.dumps(asdict(scores)))
        return
    print("    S  max F    MAE  frames  sequence")
    for name, row in scores.sequences.items():
        print(f"{row.s:.3f}  {row.max_f:.3f}  {row.mae:.3f}  {row.frames:6d}  {name}")
    print(f"Mean: {scores}")


def convert(options: Namespace) -> None:
    checkpoint = api.convert(options.source, options.target, options.names == "authors")
    print(f"Wrote {options.target}: {checkpoint.network}, {len(checkpoint.weights)} tensors")


def export(options: Namespace) -> None:
    error = api.export(options.source, options.target)
    print(f"Wrote {options.target}. It is within {error:.1e} grey levels of the network.")


def _backend(options: Namespace) -> Backend:
    backend = api.open_backend(options.backend, options.device)
    say(f"Using {backend.name} on {backend.device}.")
    return backend


def _settings(options: Namespace) -> dict[str, Any]:
    given = {key: x for key in CONFIG_OPTIONS if (x := getattr(options, key, None)) is not None}
    return read_options(options.config, given | options.settings)
