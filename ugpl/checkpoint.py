"""The native checkpoint: safetensors, with all that is needed to use it in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from ugpl.backend import Shapes, Weights
from ugpl.config import Architecture, Method
from ugpl.errors import UgplError, some
from ugpl.files import replacing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    network: str
    model: str
    recipe: str
    architecture: Architecture
    method: Method
    flow: str | None  # "dis" or "supplied", for a network that reads flow
    weights: Weights

    def save(self, path: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "network": self.network,
            "model": self.model,
            "recipe": self.recipe,
            "architecture": asdict(self.architecture),
            "method": asdict(self.method),
            "flow": self.flow,
        }
        with replacing(path) as temporary:
            temporary.write_bytes(serialize(self.weights, {"ugpl": json.dumps(description)}))


def read_safetensors(path: Path) -> tuple[Weights, dict[str, str]]:
    """A safetensors file's tensors and metadata."""
    if not path.is_file():
        raise UgplError(f"{path} is not a file. Give the path of a .safetensors file.")
    try:
        with safe_open(path, "np") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (SafetensorError, TypeError) as error:
        raise UgplError(f"{path} is truncated, or is not a safetensors file ({error}).") from error


def load(path: Path, network: str) -> Checkpoint:
    """Read a checkpoint that must hold the given network."""
    weights, metadata = read_safetensors(path)
    if "ugpl" not in metadata:
        raise UgplError(f"{path} was not written by ugpl. Give a run's {network}.safetensors.")
    description = json.loads(metadata["ugpl"])
    if description.pop("format_version") > FORMAT_VERSION:
        raise UgplError(f"{path} was written by a later ugpl. Upgrade ugpl to read it.")
    if description["network"] != network:
        raise UgplError(
            f"{path} holds the {description['network']} network, not the {network} network. "
            f"Give a run's {network}.safetensors."
        )
    sizes = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in description["architecture"].items()
    }
    description["architecture"] = Architecture(**sizes)  # type: ignore[arg-type]
    description["method"] = Method(**description["method"])
    return Checkpoint(**description, weights=weights)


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
