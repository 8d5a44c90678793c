"""A run with `--init` takes the settings that it is not given from those checkpoints."""

from collections.abc import Sequence
from dataclasses import asdict

from ugpl.config.loading import flatten
from ugpl.config.presets import MODELS, RECIPES
from ugpl.config.schema import Settings
from ugpl.formats.checkpoint import Checkpoint
from ugpl.models.registry import checkpoint_spec, preset

RATE_SHARE = 0.1  # of a stage's usual rate, for a network that has finished a training already


def settings_from(checkpoints: Sequence[Checkpoint], given: Settings) -> Settings:
    """Return what differs from the presets. A pre-training checkpoint gives only its model."""
    by_role = {x.network: x for x in checkpoints if x.model in MODELS and x.recipe in RECIPES}
    trained = [by_role[x] for x in ("labeler", "saliency") if x in by_role]
    if not (deciding := trained[-1:] or [x for k, x in by_role.items() if k == "pretrain"]):
        return {}
    model = given.get("model", deciding[0].model)
    if not trained:
        return {"model": model}
    recipe = given.get("recipe", trained[0].recipe)  # which chooses the labeler
    kinds = {x.network: x.kind for x in trained if model in checkpoint_spec(x).schedules}
    plain, usual = (flatten(asdict(preset(model, recipe, **x))) for x in ({}, kinds))
    own: Settings = {}
    for x in trained:
        own[f"{x.network}.kind"] = usual[f"{x.network}.kind"]
        if x.model == model:
            own |= flatten(asdict(x.architecture), "architecture.")
            own |= {"trunk": x.trunk.name} if x.trunk and x.trunk.name else {}
        if x.recipe == recipe:
            own |= {f"method.{k}": getattr(x.method, k) for k in checkpoint_spec(x).settings}
        # The tracker's own schedule is for tuning already.
        is_finished = not x.history or x.history[-1].finished
        is_tuned = checkpoint_spec(x).shipped or f"{x.network}.optimizer" in given
        if is_finished and not is_tuned:
            rate = f"{x.network}.rate"
            own[rate] = round(RATE_SHARE * usual[rate], 12)
    return {"model": model, "recipe": recipe} | {k: x for k, x in own.items() if x != plain[k]}
