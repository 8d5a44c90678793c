"""`ugpl inspect` says what a checkpoint is, and what it was trained on."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from ugpl.errors import some
from ugpl.evaluation.scores import MEASURES
from ugpl.formats.checkpoint import Checkpoint, Trained
from ugpl.formats.shipped import weights_path
from ugpl.system.console import show
from weights_convert.formats import metadata_of


def inspect(options: Namespace) -> None:
    checkpoint = _described(weights_path(options.file))
    if options.json:
        print(json.dumps(checkpoint.description()))
        return
    for name, value in _facts(checkpoint):
        show(f"{name:<10}{value}")


def _described(path: Path) -> Checkpoint:
    """Each kind of file imports only its own reader, since the imports take most of the time."""
    if (suffix := path.suffix.lower()) not in (".onnx", ".mindir") and (
        metadata := metadata_of(path)
    ):
        return Checkpoint.described(metadata, path)
    from ugpl.backends.opening import choose_framework, open_backend
    from ugpl.inference import engine, mindir
    from weights_convert.checkpoints import read_checkpoint

    if suffix == ".mindir":
        choose_framework("mindspore", None)
        return mindir.description(path)
    if suffix == ".onnx":
        engine.require_onnx()
        from ugpl.inference.onnx.files import description  # an extra

        return description(path)
    return read_checkpoint(path, open_backend(None, "cpu"))


def _facts(checkpoint: Checkpoint) -> Iterator[tuple[str, object]]:
    sizes, trunk = checkpoint.architecture, checkpoint.trunk
    yield "network", f"{checkpoint.network} ({checkpoint.kind})"
    yield "model", f"{checkpoint.model}, at {sizes.trunk_size if trunk else sizes.size} pixels"
    yield "recipe", checkpoint.recipe
    if trunk:
        yield "trunk", f"{trunk.name or 'a local file'}, whose SHA-256 starts {trunk.digest}"
    if checkpoint.flow:
        yield "flow", checkpoint.flow
    for trained in checkpoint.history:
        yield from _training(trained)
    if not checkpoint.history:
        yield "trained", "not recorded"


def _training(x: Trained) -> Iterator[tuple[str, object]]:
    state = "" if x.finished else ", not finished"
    yield "trained", f"{x.stage}: {x.steps:,} steps of batch {x.batch}{state}, by ugpl {x.ugpl}"
    for dataset, sequences in x.data.items():
        yield "  data", f"{dataset}: {some(sequences, 5)}"
    counts = {"on video frames": x.masks, "on still images": x.stills}
    yield "  masks", ", ".join(f"{n:,} {where}" for where, n in counts.items() if n)
    if x.scores:
        shown = "  ".join(f"{MEASURES[k]} {x.scores[k]:.3f}" for k in ("s", "max_f", "mae"))
        flattered = " Some were trained on." * bool(x.scores.get("trained_on"))
        place = f"{x.scores['frames']:,} frames of {', '.join(x.scores['on'])}"
        yield "  scores", f"{shown}, on {place}.{flattered}"
