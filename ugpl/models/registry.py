"""The registry finds each kind of network by its name."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from ugpl.config.presets import MODELS, RECIPES
from ugpl.config.schema import Config
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import OPTIMIZER, Checkpoint, Trunk
from ugpl.formats.tensors import Weights
from ugpl.models.spec import Spec
from ugpl.models.task import Task

KINDS = (
    "stream",
    "matching",
    "guided",
    "tracker",
    "two_stream",
    "dino",
    "dino_stills",
    "discriminator",
    "resnet",
)
SPECS: dict[str, Spec] = {x: import_module(f"ugpl.models.{x}.spec").SPEC for x in KINDS}
CACHED = {name for spec in SPECS.values() for name in spec.task.cached}


def spec_of(kind: str, role: str) -> Spec:
    if kind not in (known := [x for x in KINDS if SPECS[x].role == role]):
        raise UgplError(f"This ugpl has no {role} network {kind!r}. It has: {', '.join(known)}.")
    return SPECS[kind]


def stage_spec(config: Config, stage: str) -> Spec:
    return spec_of(getattr(config, stage).kind, stage)


def checkpoint_spec(checkpoint: Checkpoint) -> Spec:
    return spec_of(checkpoint.kind, checkpoint.network.removesuffix(OPTIMIZER))


def task_of(checkpoint: Checkpoint) -> Task:
    return checkpoint_spec(checkpoint).task(checkpoint)


def faster(checkpoint: Checkpoint) -> Checkpoint:
    """Return the checkpoint under the settings of `--fast`."""
    if not (change := checkpoint_spec(checkpoint).faster):
        raise UgplError(f"A {checkpoint.kind} network has no faster setting. Drop --fast.")
    return change(checkpoint)


def preset(model: str, recipe: str | None = None, **kinds: str) -> Config:
    """Return the settings of a model and a recipe. `kinds` gives stages other networks."""
    own = MODELS[model]
    method, labeler, share = RECIPES[recipe := recipe or own.recipe]
    kinds = {"pretrain": own.pretrain, "labeler": labeler, "saliency": own.saliency} | kinds
    stages: dict[str, Any] = {}
    for stage, kind in kinds.items():
        schedules = spec_of(kind, stage).schedules
        if not (schedule := schedules.get(f"{model}/{recipe}") or schedules.get(model)):
            raise UgplError(
                f"The {kind} network has no schedule for {model}. Choose another --model."
            )
        stages[stage] = replace(schedule, kind=kind)
    return Config(
        model,
        recipe,
        own.architecture,
        method,
        **stages,
        imagenet=own.imagenet,
        trunk=own.trunk,
        pseudo_share=share,
    )


def checkpoint_of(spec: Spec, config: Config, weights: Weights, flow: str = "dis") -> Checkpoint:
    settings = config.model, config.recipe, config.architecture, config.method
    read, trunk = flow if spec.reads_flow else None, Trunk(config.trunk) if spec.whole else None
    return Checkpoint(spec.role, spec.kind, *settings, read, weights, trunk=trunk)
