"""Checkpoints from and to any format, under any of the namings."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from ugpl.backend import OPTIMIZER, Shapes, Weights, is_refiner
from ugpl.checkpoint import NETWORK_NAMES, Checkpoint, require_shapes
from ugpl.config import MODELS, RECIPES
from ugpl.console import say
from ugpl.errors import UgplError
from weights_convert import formats
from weights_convert.naming import (
    NAMINGS,
    ShapesOf,
    bare,
    is_spare,
    key_table,
    network_shapes,
    spares,
)

CONTENTS = (*NETWORK_NAMES, *(name + OPTIMIZER for name in NETWORK_NAMES), "resnet")


def read_checkpoint(path: Path, shapes_of: ShapesOf) -> Checkpoint:
    """The file's tensors under native names. One without metadata is recognised by its keys."""
    raw, metadata = formats.read(path)
    tensors = {bare(key): tensor for key, tensor in raw.items()}
    if len(tensors) < len(raw):
        raise UgplError(f"{path} has tensors both with and without `module.`. Keep one set.")
    if metadata:
        stated = Checkpoint.described(metadata, path)
        if stated.network not in CONTENTS:
            raise UgplError(f"{path} holds an unknown network, {stated.network}. Upgrade ugpl.")
        shapes = network_shapes(shapes_of, stated.network, stated.architecture, stated.method)
        candidates = [(stated, naming, shapes) for naming in _namings(stated.network, shapes)]
    else:
        candidates = list(_presets(shapes_of))
    checkpoint, naming, shapes = max(candidates, key=lambda x: _fit(tensors, *x))
    table = {bare(k): x for k, x in key_table(checkpoint.network, shapes, naming).items()}
    if not metadata and 2 * len(table.keys() & tensors.keys()) < len(table):
        raise UgplError(
            f"{path} holds no network that ugpl knows. Its first key is {next(iter(raw), None)}."
        )
    kept = {key: x for key, x in tensors.items() if not is_spare(key, checkpoint.network)}
    require_shapes(kept, {key: shape for key, (_, shape) in table.items()}, path)
    if not metadata:
        say(f"{path} has no metadata. By its keys, it is {_in_words(checkpoint, naming)}.")
    weights = {
        name: np.asarray(kept[key], np.float32, order="C") for key, (name, _) in table.items()
    }
    return replace(checkpoint, weights=weights)


def write_checkpoint(
    checkpoint: Checkpoint, path: Path, shapes_of: ShapesOf, authors: bool
) -> None:
    """Under the authors' names, or those of the mirror that the format belongs to."""
    content, kind = checkpoint.network, formats.format_of(path)
    naming = "authors" if authors else "mindspore" if kind == "mindspore" else "native"
    shapes = network_shapes(shapes_of, content, checkpoint.architecture, checkpoint.method)
    if naming not in _namings(content, shapes):
        raise UgplError(
            "The authors have no names for a bare ResNet or a guided labeler. Drop --names."
        )
    table = key_table(content, shapes, naming)
    tensors = {key: checkpoint.weights[name] for key, (name, _) in table.items()}
    if authors or kind == "torch":
        tensors |= spares(tensors, content, naming)
    formats.write(path, tensors, checkpoint.description())


def _namings(content: str, shapes: Shapes) -> tuple[str, ...]:
    return NAMINGS[:2] if content == "resnet" or is_refiner(shapes) else NAMINGS


def _presets(shapes_of: ShapesOf) -> Iterator[tuple[Checkpoint, str, Shapes]]:
    """Every named model's networks. Only a labeler's keys tell the recipes apart."""
    for model, network in product(MODELS, (*NETWORK_NAMES, "resnet")):
        architecture = MODELS[model]("paper").architecture
        shapes: Shapes = {}
        for recipe, method in RECIPES.items():
            if network == "labeler" or not shapes:
                shapes = network_shapes(shapes_of, network, architecture, method)
            for content, naming in product(
                (network, network + OPTIMIZER), _namings(network, shapes)
            ):
                # The authors' files come from their code, which is `released`, on RAFT's flow.
                if content in CONTENTS and (naming != "authors" or recipe == "released"):
                    flow = "supplied" if naming == "authors" else "dis"
                    flow_read = flow if content == "saliency" else None
                    yield (
                        Checkpoint(content, model, recipe, architecture, method, flow_read, {}),
                        naming,
                        shapes,
                    )


def _fit(tensors: Weights, checkpoint: Checkpoint, naming: str, shapes: Shapes) -> int:
    """Higher for each key and each shape that agrees, and lower for each key that is absent."""
    return sum(
        1 + (tensors[bare(key)].shape == shape) if bare(key) in tensors else -1
        for key, (_, shape) in key_table(checkpoint.network, shapes, naming).items()
    )


def _in_words(checkpoint: Checkpoint, naming: str) -> str:
    details = {
        "labeler": f", of the {checkpoint.recipe} recipe",
        "saliency": f", taken to be trained on {'RAFT' if naming == 'authors' else 'DIS'} flow",
    }
    return (
        f"the {checkpoint.model} model's {checkpoint.network}{details.get(checkpoint.network, '')}"
    )
