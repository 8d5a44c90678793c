"""Named tensors travel as NumPy arrays, and are stored in safetensors files."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize, safe_open
from safetensors.numpy import save as serialize

from ugpl.errors import UgplError, some
from ugpl.system.files import replacing

Weights = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]

METADATA_KEY = "ugpl"
NUMBER_TYPES = {"F64", "F32", "F16", "I64", "I32"}  # that NumPy reads and weights may have


def write_safetensors(path: Path, tensors: Weights, description: Mapping) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(serialize(tensors, {METADATA_KEY: json.dumps(description)}))


def read_metadata(path: Path) -> dict[str, str]:
    with _opened(path) as file:
        return file.metadata() or {}


def read_safetensors(path: Path) -> tuple[Weights, dict[str, str]]:
    """Return a file's tensors and metadata. bfloat16 is widened to float32."""
    with _opened(path) as file:
        names = file.keys()
        types = {name: file.get_slice(name).get_dtype() for name in names}
        if others := set(types.values()) - NUMBER_TYPES - {"BF16"}:
            raise UgplError(
                f"{path} holds {some(sorted(others))} tensors, which ugpl cannot use. "
                "Save it in float32, float16 or bfloat16."
            )
        widened = _bfloat16_tensors(path) if "BF16" in types.values() else {}
        tensors = {x: widened[x] if x in widened else file.get_tensor(x) for x in names}
        return tensors, file.metadata() or {}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise UgplError(f"{path} is not a file. Give the path of a .safetensors file.")
    try:
        with safe_open(path, "np") as file:
            yield file
    except SafetensorError as error:
        raise UgplError(f"{path} is truncated, or is not a safetensors file ({error}).") from error


def _bfloat16_tensors(path: Path) -> Weights:
    """Read bfloat16, which NumPy lacks. Its 16 bits are the upper half of a float32."""
    return {
        name: (np.frombuffer(x["data"], "<u2").astype("<u4") << 16).view("<f4").reshape(x["shape"])
        for name, x in deserialize(path.read_bytes())
        if x["dtype"] == "BF16"
    }


def require_shapes(weights: Mapping, expected: Shapes, source: object) -> None:
    """Refuse weights that would leave any tensor unloaded, unused or misshapen."""
    problems = {
        "lacks": [name for name in expected if name not in weights],
        "has the unknown": [name for name in weights if name not in expected],
        "has the misshapen": [
            f"{name} {tuple(weights[name].shape)}, expected {shape}"
            for name, shape in expected.items()
            if name in weights and tuple(weights[name].shape) != shape
        ],
    }
    found = [f"{kind} {some(names, 2)}" for kind, names in problems.items() if names]
    if found:
        raise UgplError(f"{source} does not fit the network: it {'; it '.join(found)}.")
