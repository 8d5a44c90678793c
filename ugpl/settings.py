"""Making a `Config`: the model and recipe's values, under a config file's, under the options'."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser

from ugpl.chips import PRECISIONS
from ugpl.config import MODELS, PLACE_LISTS, PLACES, RECIPES, Config
from ugpl.config_file import read_yaml
from ugpl.data.images import require_pixels
from ugpl.errors import UgplError

SCHEDULES = ("pretrain", "labeler", "saliency")


def read_options(file: Path | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """A config file's values under the given ones, with dotted keys such as `labeler.steps`."""
    tree = read_yaml(file) if file else {}
    if not isinstance(tree, dict):
        raise UgplError(f"{file} must hold `name: value` lines, as a run's config.yaml does.")
    return _layered(flatten(tree), given)


def make_config(
    options: Mapping[str, Any], default_model: str, default_recipe: str = "paper"
) -> Config:
    model = _choice("model", options.get("model", default_model), MODELS)
    recipe = _choice("recipe", options.get("recipe", default_recipe), RECIPES)
    preset = flatten(asdict(MODELS[model](recipe)))
    if unknown := [key for key in options if key not in preset]:
        raise UgplError(f"Unknown option {unknown[0]}. See --help, or a run's config.yaml for all.")
    values = _layered(preset, options) | {"model": model, "recipe": recipe}
    if values["precision"] is not None:
        values["precision"] = _choice("precision", values["precision"], PRECISIONS)
    for key in PLACES:
        if key in PLACE_LISTS:
            paths = values[key] if isinstance(values[key], list | tuple) else [values[key]]
            values[key] = [_absolute(path) for path in paths if path is not None]
        elif values[key] is not None:
            values[key] = _absolute(values[key])
    if values["sparse"] and not values["data"]:
        raise UgplError("sparse adds to data, and there is none. Give the dataset as --data.")

    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Config)
    try:
        config = Config(**parser.instantiate(parser.parse_object(values)))
    except ArgumentError as error:
        key = max((key for key in values if key in str(error).splitlines()[0]), key=len, default="")
        cause = f"{key} cannot be {values[key]!r}" if key else " ".join(str(error).split())
        example = f" Its default is {json.dumps(preset[key])}." if key else ""
        raise UgplError(f"{cause}.{example}") from error
    _require_true_names(config)
    _check(config)
    return config


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = f"{prefix}{key}".lower().replace("-", "_")
        entries = flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
        if twice := entries.keys() & flat.keys():
            raise UgplError(f"{min(twice)} is set twice in the config file. Keep one.")
        flat |= entries
    return flat


def _layered(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """A length in epochs replaces one in steps, which would otherwise win unnoticed."""
    cleared = {f"{stage}.steps": None for stage in SCHEDULES if over.get(f"{stage}.epochs")}
    # And a number of steps that is given is meant as it stands.
    cleared |= {f"{stage}.full_at": None for stage in SCHEDULES if over.get(f"{stage}.steps")}
    return {**under, **cleared, **over}


def _absolute(path: object) -> str:
    if isinstance(path, list | tuple | dict) or path == "":
        raise UgplError(f"{path!r} is not a path. Give one folder or file in each place.")
    return str(Path(str(path)).expanduser().absolute())


def _choice(option: str, value: object, known: Collection[str]) -> str:
    if (name := str(value).lower()) not in known:
        raise UgplError(f"Unknown {option} {value!r}. Choose one of: {', '.join(known)}.")
    return name


def _require_true_names(config: Config) -> None:
    """A run's config.yaml spells every field out, so a new name alone would change nothing."""
    architectures = {name: make("paper").architecture for name, make in MODELS.items()}
    for option, section, presets in (
        ("model", "architecture", architectures),
        ("recipe", "method", RECIPES),
    ):
        for name, preset in presets.items():
            if preset == getattr(config, section) and name != getattr(config, option):
                raise UgplError(
                    f"The {option} is {getattr(config, option)}, but the settings under {section} "
                    f"are {name}'s. Remove from the config file what the {option} should decide."
                )


def _check(config: Config) -> None:
    least = {"every": 1, "sparse_every": 1, "architecture.size": 32, "architecture.width": 2}
    for stage in SCHEDULES:
        schedule = getattr(config, stage)
        if schedule.batch < 2:
            raise UgplError(
                f"{stage}.batch must be at least 2: "
                "ASPP's pooled BatchNorm cannot train on one image."
            )
        if not (schedule.steps or schedule.epochs):
            raise UgplError(f"Set {stage}.steps or {stage}.epochs to at least 1.")
        least |= {f"{stage}.steps": 1, f"{stage}.epochs": 1}
    for key, value in flatten(asdict(config)).items():
        bound = least.get(key, int(key.startswith("architecture.")))
        for number in value if isinstance(value, tuple) else [value]:
            if type(number) in (int, float) and not bound <= number < math.inf:
                raise UgplError(f"{key} must be a finite number of at least {bound}, not {number}.")
    require_pixels((config.architecture.size,) * 2, "architecture.size")
    if config.pseudo_share > 1:
        raise UgplError(f"pseudo_share must be from 0 to 1, not {config.pseudo_share}.")
    if not config.architecture.dilations:
        raise UgplError("architecture.dilations needs at least one number.")
    if config.method.nesterov and not config.method.momentum:
        raise UgplError("method.nesterov needs a method.momentum above 0.")
