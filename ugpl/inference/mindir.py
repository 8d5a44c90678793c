"""An exported MindIR file carries its checkpoint's metadata, and runs in MindSpore."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ugpl.backends.backend import Backend
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint
from ugpl.formats.tensors import METADATA_KEY
from ugpl.models.registry import checkpoint_spec
from ugpl.models.task import Predictor, padded_pieces


def describe(path: Path, checkpoint: Checkpoint) -> None:
    addition = _model()
    addition.user_info[METADATA_KEY] = json.dumps(checkpoint.description())
    path.chmod(0o600)  # MindSpore leaves it read-only
    with path.open("ab") as file:  # two protocol buffers in a row are read as one
        file.write(addition.SerializeToString())


def description(path: Path) -> Checkpoint:
    if METADATA_KEY not in (stated := _read(path).user_info):
        raise UgplError(f"{path} lacks ugpl's metadata. Write it again with `ugpl export`.")
    return Checkpoint.described(stated[METADATA_KEY], path)


def predictor(backend: Backend, path: Path, checkpoint: Checkpoint) -> Predictor:
    """Return the file's `predict`, which takes batches of any size."""
    size = _read(path).graph.input[0].tensor[0].dims[0]
    names = checkpoint_spec(checkpoint).entries["predict"]
    run = backend.find("export.load_exported")(path)

    def predict(**batch: np.ndarray) -> np.ndarray:
        pieces = padded_pieces({name: batch[name] for name in names}, size)
        return np.concatenate([run(**x) for x in pieces])[: len(batch[next(iter(names))])]

    return predict


def _model() -> Any:
    return import_module("mindspore.train.mind_ir_pb2").ModelProto()


def _read(path: Path) -> Any:
    from google.protobuf.message import DecodeError

    model = _model()
    try:
        model.ParseFromString(path.read_bytes())
    except DecodeError as error:
        raise UgplError(f"{path} is truncated, or is not a MindIR file. Copy it again.") from error
    return model
