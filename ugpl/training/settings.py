"""A run's settings come in layers: the presets, a config file, and then the options.

A run that has begun keeps its stored settings in place of the presets.
"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ugpl.config.loading import as_config, flatten, layered, require_in_range, typed
from ugpl.config.presets import MODELS, PLAIN, RECIPES, TRUNKS
from ugpl.config.schema import TRAINED_STAGES, TYPES, Config, Settings
from ugpl.data.images import require_pixels
from ugpl.errors import UgplError, some
from ugpl.formats.checkpoint import require_known
from ugpl.formats.migrations import migrated_settings
from ugpl.formats.run_record import RUN_RECORD, RunRecord, read_record
from ugpl.models.registry import SPECS, preset, stage_spec
from ugpl.system.console import say
from ugpl.system.yaml_files import read_yaml

# Their method is also an ablation's, so it does not tell which recipe was meant.
PLAIN_RECIPES = [name for name, x in RECIPES.items() if x.method == PLAIN]


def read_settings(file: Path | None, options: Settings) -> Settings:
    """Return a config file's settings, under those of the options."""
    tree = read_yaml(file) if file else {}
    if not isinstance(tree, dict):
        raise UgplError(f"{file} must hold `name: value` lines, as a run's config.yaml does.")
    stated, given = typed(migrated_settings(flatten(tree))), typed(options)
    recipe = stated.get("recipe") if "method.adversarial_weight" in stated else None
    if recipe in PLAIN_RECIPES and given.get("recipe", recipe) != recipe:
        raise UgplError(
            f"{file} spells out the {recipe} recipe. Remove `method` from it, or drop --recipe."
        )
    return layered(stated, given)


def make_config(given: Mapping[str, Any], **defaults: Any) -> Config:
    """Return a new run's settings. `defaults` are the command's, and must name a model."""
    chosen = typed(defaults) | typed(given)
    usual = _preset_for(chosen)
    settings = layered(usual, chosen)
    require_in_range(settings)
    require_pixels((settings["architecture.size"],) * 2, "architecture.size")
    _require_true_names(config := as_config(settings))
    specs = [stage_spec(config, stage) for stage in TRAINED_STAGES]
    if (
        config.pretrain.kind not in {x.source for spec in specs for x in spec.starts}
        and config.stills
    ):
        raise UgplError(f"None of this run's networks starts from {specs[0].kind}. Drop --stills.")
    if config.flow and specs[-1].whole:
        raise UgplError(f"The {specs[-1].kind} network computes its own motion. Drop --flow.")
    own = {name for spec in SPECS.values() for name in spec.settings}
    for key in sorted(f"method.{x}" for x in own.difference(*(x.settings for x in specs))):
        if settings[key] != usual[key]:
            kinds = ", ".join(spec.kind for spec in specs)
            raise UgplError(f"None of this run's networks ({kinds}) reads {key}. Drop it.")
    return config


def config_for(out: Path, command: str, given: Mapping[str, Any], **defaults: Any) -> Config:
    """Return the stored settings of the run in `out` under the given ones, or else a new run's.

    The run folder will refuse a given value that is not the stored one, unless it is a path.
    """
    if not ((record := read_record(out)) and record.command == command):
        return make_config(given, **defaults)
    stored, given = stored_settings(record, out), typed(given)
    usual = _preset_for(typed(defaults) | given) | typed(defaults)
    if kept := [f"{key} {x}" for key, x in stored.items() if key not in given and x != usual[key]]:
        say(f"The run in {out} keeps its own settings: {some(kept, 5)}.")
    return as_config(layered(stored, {key: x for key, x in given.items() if x != stored[key]}))


def stored_settings(record: RunRecord, out: Path) -> Settings:
    """Return a run's settings. One that ugpl has gained since then takes its preset's value."""
    require_known(record.settings, TYPES, out / RUN_RECORD)
    return _preset_for(stored := typed(record.settings)) | stored


def _preset_for(chosen: Settings) -> Settings:
    kinds = {stage: chosen[key] for stage in TRAINED_STAGES if (key := f"{stage}.kind") in chosen}
    usual = flatten(asdict(preset(chosen["model"], chosen.get("recipe"), **kinds)))
    if chosen.get("labels") or any(key.startswith("labeler.") for key in chosen):
        usual["pseudo_share"] = Config.pseudo_share  # whoever gives these means to use labels
    sizes = TRUNKS.get(str(chosen.get("trunk")).lower(), ())
    return usual | dict(
        zip(("architecture.trunk_width", "architecture.trunk_depth"), sizes, strict=False)
    )


def _require_true_names(config: Config) -> None:
    """A run's config.yaml spells every field out, so a new name alone would change nothing."""
    for option, section, value, presets in (
        ("model", "architecture", config.architecture, {k: x[0] for k, x in MODELS.items()}),
        ("recipe", "method", config.method, {k: x.method for k, x in RECIPES.items()}),
        ("recipe", "labeler", config.labeler.kind, {k: x.labeler for k, x in RECIPES.items()}),
    ):
        name = getattr(config, option)
        others = [x for x in presets if x not in PLAIN_RECIPES]
        for other in (x for x in others if presets[x] == value != presets[name]):
            raise UgplError(
                f"The {option} is {name}, but the settings under {section} are {other}'s. "
                f"Remove what the {option} should decide, or give --{option} {other}."
            )
