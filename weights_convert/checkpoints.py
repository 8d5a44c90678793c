"""Checkpoints are read from any format and written to any other, under any of the namings."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ugpl.backends.backend import Backend
from ugpl.backends.protocol import SLOTS
from ugpl.config.presets import MODELS, RECIPES
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import OPTIMIZER, Checkpoint
from ugpl.formats.tensors import Weights, require_shapes
from ugpl.models.registry import SPECS, checkpoint_of, checkpoint_spec, preset
from ugpl.models.spec import Spec
from ugpl.system.console import say
from weights_convert import formats
from weights_convert.naming import KeyTable, bare, is_spare, key_table, namings_of, spares


class Reading(NamedTuple):
    """This is one thing that a file might hold, with the keys that it would then have."""

    checkpoint: Checkpoint
    naming: str
    table: KeyTable


def read_checkpoint(path: Path, backend: Backend) -> Checkpoint:
    """Read a file's tensors under native names. One without metadata is known by its keys."""
    tensors, metadata = formats.read(path)
    if not metadata:
        return as_one_of(_guesses(backend), tensors, path, guessed=True)
    return as_one_of(readings(Checkpoint.described(metadata, path), backend), tensors, path)


def read_description(path: Path, opened: Callable[[], Backend]) -> Checkpoint:
    """Say what a file holds. A backend is opened only for one that has no metadata."""
    metadata = formats.metadata_of(path)
    return Checkpoint.described(metadata, path) if metadata else read_checkpoint(path, opened())


def as_one_of(
    candidates: Iterable[Reading], raw: Weights, path: Path, guessed: bool = False
) -> Checkpoint:
    """Take the reading that fits the tensors best, and refuse them unless it fits exactly."""
    tensors = {bare(key): tensor for key, tensor in raw.items()}
    if len(tensors) < len(raw):
        raise UgplError(f"{path} has tensors both with and without `module.`. Keep one set.")
    checkpoint, naming, table = max(candidates, key=lambda x: _fit(tensors, x.table))
    table = {bare(key): x for key, x in table.items()}
    if guessed and 2 * len(table.keys() & tensors.keys()) < len(table):
        raise UgplError(
            f"{path} holds no network that ugpl knows. Its first key is {next(iter(raw), None)}."
        )
    kept = {key: x for key, x in tensors.items() if not is_spare(key, checkpoint.kind)}
    require_shapes(kept, {key: shape for key, (_, shape) in table.items()}, path)
    if guessed:
        flow = f", taken to be trained on {'RAFT' if naming == 'authors' else 'DIS'} flow"
        say(
            f"{path} has no metadata. By its keys, it is the {checkpoint.model} model's "
            f"{checkpoint.network} ({checkpoint.kind}), of the {checkpoint.recipe} recipe"
            f"{flow * bool(checkpoint.flow)}."
        )
    weights = {x: np.asarray(kept[key], np.float32, order="C") for key, (x, _) in table.items()}
    return replace(checkpoint, weights=weights)


def write_checkpoint(checkpoint: Checkpoint, path: Path, backend: Backend, authors: bool) -> None:
    """Write under the authors' names, or those of the mirror that the format belongs to."""
    kind = formats.format_of(path)
    naming = "authors" if authors else "mindspore" if kind == "mindspore" else "native"
    if naming not in namings_of(checkpoint.kind):
        raise UgplError(f"The authors have no names for a {checkpoint.kind} network. Drop --names.")
    tables = (x.table for x in readings(checkpoint, backend) if x.naming == naming)
    table = next(x for x in tables if checkpoint.weights.keys() == {name for name, _ in x.values()})
    tensors = {key: checkpoint.weights[name] for key, (name, _) in table.items()}
    added = spares(tensors) if authors or kind == "torch" else {}
    formats.write(path, tensors | added, checkpoint.description())


def readings(checkpoint: Checkpoint, backend: Backend) -> Iterator[Reading]:
    """Yield each way in which this content could be stored."""
    outline = backend.outline(checkpoint_spec(checkpoint), checkpoint)
    optimizers = list(SLOTS) if checkpoint.network.endswith(OPTIMIZER) else [None]
    for naming, optimizer in product(namings_of(checkpoint.kind), optimizers):
        yield Reading(checkpoint, naming, key_table(checkpoint.kind, outline, naming, optimizer))


def _guesses(backend: Backend) -> Iterator[Reading]:
    """Yield every network of every model and recipe. Of two that fit alike, the first is taken."""
    for model, spec in (x for x in product(MODELS, SPECS.values()) if x[1].fits(MODELS[x[0]][0])):
        for recipe in _recipes_of(spec, model):
            network = checkpoint_of(spec, preset(model, recipe), {})
            state = replace(network, network=spec.role + OPTIMIZER, flow=None)
            for x in chain(readings(network, backend), readings(state, backend)):
                if x.naming != "authors":
                    yield x
                elif recipe == "released":  # the authors' code is that recipe, on RAFT's flow
                    flow = x.checkpoint.flow and "supplied"
                    yield x._replace(checkpoint=replace(x.checkpoint, flow=flow))


def _recipes_of(spec: Spec, model: str) -> Iterable[str]:
    if spec.whole:  # its keys are the same in every recipe
        return [MODELS[model].recipe]
    return [name for name, x in RECIPES.items() if x.labeler == spec.kind] or RECIPES


def _fit(tensors: Weights, table: KeyTable) -> int:
    """Score higher for each key and each shape that agrees, and lower for each absent key."""
    found = ((tensors.get(bare(key)), shape) for key, (_, shape) in table.items())
    return sum(-1 if tensor is None else 1 + (tensor.shape == shape) for tensor, shape in found)
