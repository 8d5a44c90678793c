"""Every setting gets its type here, whether it came from an option, a file or a stored run."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_type_hints

from jsonargparse import ArgumentError, ArgumentParser

from ugpl.config.presets import MODELS, RECIPES
from ugpl.config.schema import (
    PATCH,
    PATH_LISTS,
    PATHS,
    PRETRAINED,
    TRAINED_STAGES,
    TYPES,
    Config,
    Settings,
)
from ugpl.errors import UgplError

CHOICES: dict[str, Mapping] = {"model": MODELS, "recipe": RECIPES}


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Settings:
    """Return nested settings under dotted keys, in lower case."""
    flat: Settings = {}
    for key, value in tree.items():
        name = f"{prefix}{key}".lower().replace("-", "_")
        entries = flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
        if twice := entries.keys() & flat.keys():
            raise UgplError(f"{min(twice)} is set twice in the config file. Keep one.")
        flat |= entries
    return flat


def as_config(settings: Settings) -> Config:
    """Make a `Config` from a typed value for every setting."""
    sections = {
        name: hint(**{key: settings[f"{name}.{key}"] for key in get_type_hints(hint)})
        for name, hint in get_type_hints(Config).items()
        if name not in TYPES
    }
    return Config(**sections, **{key: x for key, x in settings.items() if "." not in key})


def typed(settings: Mapping[str, Any]) -> Settings:
    """Convert each value, which may be text, to its field's type. Paths become absolute."""
    if unknown := [key for key in settings if key not in TYPES]:
        raise UgplError(f"Unknown setting {unknown[0]}. A run's config.yaml lists them all.")
    return {key: (_paths if key in PATHS else _value)(key, x) for key, x in settings.items()}


def layered(under: Settings, over: Settings) -> Settings:
    """Put one layer of settings over another, so that nothing below can cancel a value above."""
    cleared = []
    for stage in TRAINED_STAGES:
        replaces = {f"{stage}.epochs": "steps", f"{stage}.steps": "full_at"}
        replaces["method.weight_decay"] = "weight_decay"
        cleared += [f"{stage}.{x}" for key, x in replaces.items() if over.get(key) is not None]
        key, rate = f"{stage}.optimizer", f"{stage}.rate"
        if key in over and rate in under.keys() - over.keys() and over[key] != under.get(key):
            raise UgplError(f"{rate} is not set for {over[key]}. Give it together with {key}.")
    return under | dict.fromkeys(under.keys() & cleared) | over


def require_in_range(settings: Settings) -> None:
    least = {"every": 1, "sparse_every": 1, "architecture.size": 32, "architecture.width": 2}
    least |= {"method.glance_every": 1} | _least_of_dino(settings)
    for stage in TRAINED_STAGES:
        if settings[f"{stage}.batch"] < 2:
            raise UgplError(
                f"{stage}.batch must be at least 2: "
                "ASPP's pooled BatchNorm cannot train on one image."
            )
        if settings[f"{stage}.kind"] == "tracker" and settings[f"{stage}.steps"] == 0:
            continue  # it comes trained
        if not (settings[f"{stage}.steps"] or settings[f"{stage}.epochs"]):
            raise UgplError(f"Set {stage}.steps or {stage}.epochs to at least 1.")
        least |= {f"{stage}.steps": 1, f"{stage}.epochs": 1}
    for key, value in settings.items():
        bound = least.get(key, int(key.startswith("architecture.")))
        for number in value if isinstance(value, tuple) else [value]:
            if type(number) in (int, float) and not bound <= number < math.inf:
                raise UgplError(f"{key} must be a finite number of at least {bound}, not {number}.")
    if settings["pseudo_share"] > 1:
        raise UgplError(f"pseudo_share must be from 0 to 1, not {settings['pseudo_share']}.")
    if not settings["architecture.dilations"]:
        raise UgplError("architecture.dilations needs at least one number.")
    if settings["method.nesterov"] and not settings["method.momentum"]:
        raise UgplError("method.nesterov needs a method.momentum above 0.")
    if settings["sparse"] and not settings["data"]:
        raise UgplError("sparse adds to data, and there is none. Give the dataset as --data.")


def _least_of_dino(settings: Settings) -> dict[str, int]:
    """Return the least values of the sizes that only a model with a trunk has."""
    units = {
        "trunk_size": PATCH,
        "training_size": PATCH,
        "trunk_width": 64,
        "trunk_depth": 3,
        "head_width": 64,
    }
    least = {f"architecture.{name}": x for name, x in (units | {"head_depth": 1}).items()}
    if not MODELS[settings["model"]].trunk:
        if given := [key for key in ("trunk", *least) if settings[key]]:
            raise UgplError(f"{given[0]} is a setting of --model dino. Drop it, or choose that.")
        return dict.fromkeys(least, 0)
    if not settings["trunk"]:
        raise UgplError("This model needs a trunk. Give a DINOv2's name or file with --trunk.")
    for key, unit in least.items():
        if settings[key] % unit:
            raise UgplError(f"{key} must be a multiple of {unit}, not {settings[key]}.")
    return least


def _value(key: str, given: Any) -> Any:
    value = given
    if isinstance(given, str) and key not in PRETRAINED:
        value = re.sub(r"^0+(?=\d)", "", given.lower())  # or 010 would be read as octal
    parser, hint = ArgumentParser(exit_on_error=False), TYPES[key]
    parser.add_argument("--value", type=hint)
    try:  # jsonargparse lets None pass for any type, but checks the word
        value = parser.parse_object({"value": "null" if value is None else value}).value
    except ArgumentError as error:
        expected = hint.__name__ if type(hint) is type else str(hint).replace("typing.", "")
        raise UgplError(f"{key} cannot be {given!r}. It takes {expected}.") from error
    if key in CHOICES and value not in CHOICES[key]:
        raise UgplError(f"Unknown {key} {given!r}. Choose one of: {', '.join(CHOICES[key])}.")
    return value


def _paths(key: str, given: Any) -> list[str] | str | None:
    several = key in PATH_LISTS
    paths = [
        x for x in (given if several and isinstance(given, list) else [given]) if x is not None
    ]
    if bad := [x for x in paths if x == "" or not isinstance(x, str | Path)]:
        raise UgplError(
            f"{bad[0]!r} is not a path. Give one folder or file in each place of {key}."
        )
    absolute = [str(Path(x).expanduser().absolute()) for x in paths]
    return absolute if several else next(iter(absolute), None)
