"""This module reads and writes .safetensors, .pth and .ckpt. Each needs only its own framework."""

import importlib
import pickle
from argparse import Namespace
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path, PosixPath
from types import ModuleType

import numpy as np

from ugpl.errors import UgplError, some
from ugpl.formats.tensors import (
    METADATA_KEY,
    Weights,
    read_metadata,
    read_safetensors,
    write_safetensors,
)
from ugpl.system.files import replacing, require_absent, write_json

# Formats are named after the framework that they belong to.
FORMATS = {".safetensors": "safetensors", ".pth": "torch", ".pt": "torch", ".ckpt": "mindspore"}
NESTS = ("state_dict", "model_state_dict", "model")  # the usual names, in order of preference
TITLES = {"safetensors": "safetensors", "torch": "PyTorch", "mindspore": "MindSpore"}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise UgplError(f"{path} has no known extension. Use one of: {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def sidecar(path: Path) -> Path:
    """Return where a .pth or .ckpt file's metadata goes."""
    return path.with_name(f"{path.name}.json")


def read(path: Path) -> tuple[Weights, str | None]:
    """Return a file's tensors, and its metadata as JSON if it has any."""
    if (named := _checked_format(path)) == "safetensors":
        tensors, metadata = read_safetensors(path)
        return tensors, metadata.get(METADATA_KEY)
    return _read_pth(path) if named == "torch" else _read_ckpt(path), _beside(path)


def _checked_format(path: Path) -> str:
    if not path.is_file():
        raise UgplError(f"{path} is not a file. Give a .safetensors, .pth or .ckpt file.")
    named = format_of(path)
    if (actual := _sniff(path)) != named:
        suffix = next(suffix for suffix, name in FORMATS.items() if name == actual)
        raise UgplError(f"{path} is a {TITLES[actual]} file. Rename it to end in {suffix}.")
    return named


def metadata_of(path: Path) -> str | None:
    """Return a file's metadata as JSON, if it has any. This needs no framework."""
    return (
        read_metadata(path).get(METADATA_KEY)
        if _checked_format(path) == "safetensors"
        else _beside(path)
    )


def _beside(path: Path) -> str | None:
    beside = sidecar(path)
    return beside.read_text("utf-8-sig", errors="replace") if beside.exists() else None


def require_writable(path: Path) -> None:
    require_absent(path, *[sidecar(path)] * (format_of(path) != "safetensors"))


def write(path: Path, tensors: Weights, description: Mapping) -> None:
    if (kind := format_of(path)) == "safetensors":
        return write_safetensors(path, tensors, description)
    with replacing(path) as temporary:
        framework = _framework(kind, path)
        if kind == "torch":
            framework.save(
                {name: framework.from_numpy(x) for name, x in tensors.items()}, temporary
            )
        else:
            entries = [
                {"name": n, "data": framework.Tensor.from_numpy(x)} for n, x in tensors.items()
            ]
            # MindSpore insists on its own suffix, and leaves the file readable by its owner alone.
            saved = temporary.with_name("saved.ckpt")
            framework.save_checkpoint(entries, str(saved))
            temporary.touch()
            saved.chmod(temporary.stat().st_mode)
            saved.replace(temporary)
        write_json(sidecar(path), description)


def _sniff(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(10)
    if start[8:] == b'{"':
        return "safetensors"
    if start.startswith((b"PK\x03\x04", b"\x80\x02")):  # a zip archive, or PyTorch 1.5's pickle
        return "torch"
    if start.startswith(b"\n"):  # a protocol buffer's first field
        return "mindspore"
    raise UgplError(f"{path} is empty, truncated or not a checkpoint. Copy it again.")


def _framework(name: str, path: Path) -> ModuleType:
    if not find_spec(name):
        raise UgplError(
            f"{path} needs {TITLES[name]}, which is not installed. "
            "Convert to or from .safetensors on a host that has it."
        )
    return importlib.import_module(name)


def _read_pth(path: Path) -> Weights:
    torch = _framework("torch", path)
    try:
        with torch.serialization.safe_globals(_harmless_types()):
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise UgplError(
            f"{path} is damaged, or holds Python objects, which could run code. "
            "Save only the network's state_dict()."
        ) from error
    except (RuntimeError, EOFError, OSError, ValueError, IndexError) as error:
        raise UgplError(f"{path} is truncated or damaged. Copy it again.") from error
    state = _state_dict(saved, torch.is_tensor, path)
    return {str(name): tensor.detach().float().numpy() for name, tensor in state.items()}


def _harmless_types() -> list:
    """List the types that training scripts save beside the weights. None of them runs code."""
    scalar = np.float64().__reduce__()[0]
    scalars = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    numbers = [type(np.dtype(name)) for name in ("f4", "f8", "i8")]
    return [Namespace, PosixPath, np.dtype, *scalars, *numbers]


def _state_dict(saved: object, is_tensor: Callable[[object], bool], path: Path) -> dict:
    """Return the dict of tensors itself, or the one that lies beside an optimiser's state and the
    like.
    """

    def found(entry: object, depth: int) -> dict[str, dict]:
        if not (isinstance(entry, dict) and entry and depth):
            return {}
        if all(map(is_tensor, entry.values())):
            return {"": entry}
        inner = {str(name): found(x, depth - 1) for name, x in entry.items() if name != "state"}
        usual = [name for name in NESTS if inner.get(name)][:1]
        return {
            f"{name} {key}".strip(): x for name in usual or inner for key, x in inner[name].items()
        }

    states = found(saved, depth=3)
    if len(states) == 1:
        return next(iter(states.values()))
    if states:
        raise UgplError(f"{path} holds several state dicts: {some(states)}. Save one alone.")
    if isinstance(saved, dict) and (others := [x for x in saved if not is_tensor(saved[x])]):
        raise UgplError(
            f"{path} has entries that are not tensors: {some(others)}. Save only state_dict()."
        )
    raise UgplError(f"{path} holds no state dict. Save the network's state_dict().")


def _read_ckpt(path: Path) -> Weights:
    mindspore = _framework("mindspore", path)
    try:
        parameters = mindspore.load_checkpoint(str(path))
    except (ValueError, RuntimeError) as error:
        raise UgplError(f"{path} is truncated, damaged or encrypted. Copy it again.") from error
    tensors = {name: x for name, x in parameters.items() if not isinstance(x, str)}
    return {name: np.array(x.float().asnumpy()) for name, x in tensors.items()}
