"""A run starts from the checkpoints of `--init`, from ImageNet's weights, and from pre-training."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ugpl.backends.backend import Backend
from ugpl.config.schema import TRAINED_STAGES, Config
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint, Seen, Trained, Trunk
from ugpl.formats.tensors import Weights, require_shapes
from ugpl.models.initial import inherited
from ugpl.models.registry import stage_spec
from ugpl.models.spec import Spec
from ugpl.system.console import say
from weights_convert.checkpoints import read_checkpoint
from weights_convert.dinov2 import read_trunk
from weights_convert.imagenet import read_imagenet

Held = TypeVar("Held")


class Starts(NamedTuple):
    weights: Mapping[str, Weights]  # by the network's role, with ImageNet's as "resnet"
    seen: Mapping[str, Seen]
    trunk: Trunk | None = None
    pretrains: bool = True  # some network starts from pre-training
    history: Mapping[str, tuple[Trained, ...]] = {}

    @staticmethod
    def of(one: Checkpoint) -> "Starts":
        role = one.network
        return Starts({role: one.weights}, {role: one.seen}, one.trunk, history={role: one.history})


def read_starts(config: Config, backend: Backend, stages: Sequence[str]) -> Starts:
    """Read what these stages start from, and refuse weights that would not fill their places."""
    specs = {k: x for s in TRAINED_STAGES for k, x in stage_spec(config, s).with_adversary.items()}
    weights, seen, history = {}, {}, {}
    wanted = config.trunk if any(specs[x].whole for x in stages) else None
    trunk = read_trunk(wanted, config.architecture) if wanted else None
    for path in _checkpoints(config, backend):
        given = read_checkpoint(path, backend).require(tuple(specs), path)
        if given.network in weights:
            raise UgplError(f"--init names two {given.network} checkpoints. Keep one.")
        spec = specs[given.network]
        source = f"{path}, of --model {given.model} and --recipe {given.recipe},"
        if given.kind != spec.kind:
            raise UgplError(
                f"{source} is a {given.kind} network, but this run trains a {spec.kind}."
            )
        require_shapes(given.weights, backend.outline(spec, config).shapes, source)
        if trunk and given.trunk and given.trunk.digest not in ("", trunk.digest):
            raise UgplError(f"{source} was trained on another trunk. Give that one with --trunk.")
        weights[given.network], seen[given.network] = given.weights, given.seen
        history[given.network] = given.history
        steps = f", after {given.history[-1].steps:,} steps" if given.history else ""
        say(
            f"Loaded the {given.network} network from {path}: all {len(given.weights)} tensors of "
            f"a {given.kind}, of the {given.model} model and the {given.recipe} recipe{steps}."
        )
    fresh = [specs[x] for x in stages if x not in weights and (x != "pretrain" or config.stills)]
    pretrained = config.pretrain.kind if config.stills or "pretrain" in weights else None
    pretrains = any(x.source == pretrained for spec in fresh for x in spec.starts)
    if config.imagenet is not None and any(_needs_imagenet(x, pretrained) for x in fresh):
        weights["resnet"] = read_imagenet(config.imagenet, config, backend)
    sources = sources_of(config, weights)
    if config.stills:  # pre-training's weights may not exist yet, and only their shapes are checked
        shapes = backend.outline(specs["pretrain"], config).shapes
        sources[config.pretrain.kind] = {
            name: np.broadcast_to(0, shape) for name, shape in shapes.items()
        }
    for spec in fresh:
        inherited(spec, backend.outline(spec, config).shapes, sources)
    return Starts(weights, seen, trunk, pretrains, history)


def _checkpoints(config: Config, backend: Backend) -> list[Path]:
    """A labeler that ships starts from those weights, unless a saliency head is its start."""
    paths, shipped = list(map(Path, config.init)), stage_spec(config, "labeler").shipped
    sources = ("labeler",) if config.labeler.steps == 0 else ("labeler", "saliency")
    if not shipped or any(read_checkpoint(x, backend).network in sources for x in paths):
        return paths
    return [*paths, shipped]


def sources_of(config: Config, weights: Mapping[str, Held]) -> dict[str, Held]:
    """Key the weights as a spec's `starts` names them, where pre-training goes by its kind."""
    return {config.pretrain.kind if role == "pretrain" else role: x for role, x in weights.items()}


def _needs_imagenet(spec: Spec, pretrained: str | None) -> bool:
    covered = tuple(x.prefix for x in spec.starts if x.source == pretrained)
    return any(x.source == "resnet" and not x.prefix.startswith(covered) for x in spec.starts)
