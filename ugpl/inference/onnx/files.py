"""An exported ONNX file carries its checkpoint's metadata."""

import json
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint
from ugpl.formats.tensors import METADATA_KEY


def describe(path: Path, checkpoint: Checkpoint) -> None:
    addition = onnx.ModelProto()
    addition.metadata_props.add(key=METADATA_KEY, value=json.dumps(checkpoint.description()))
    with path.open("ab") as file:  # two protocol buffers in a row are read as one
        file.write(addition.SerializeToString())


def description(path: Path) -> Checkpoint:
    stated = {entry.key: entry.value for entry in read(path).metadata_props}
    if METADATA_KEY not in stated:
        raise UgplError(f"{path} lacks ugpl's metadata. Write it again with `ugpl export`.")
    return Checkpoint.described(stated[METADATA_KEY], path)


def read(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise UgplError(f"{path} is truncated, or is not an ONNX file. Copy it again.") from error
