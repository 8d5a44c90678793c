"""The native checkpoint: safetensors, with all that is needed to use it in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from ugpl.backend import Shapes, Weights
from ugpl.config import Architecture, Method
from ugpl.errors import UgplError, some
from ugpl.files import replacing

FORMAT_VERSION = 1
METADATA_KEY = "ugpl"
NETWORK_NAMES = ("pretrain", "labeler", "saliency", "discriminator")


@dataclass(frozen=True)
class Checkpoint:
    network: str
    model: str
    recipe: str
    architecture: Architecture
    method: Method
    flow: str | None  # "dis" or "supplied", for a network that reads flow
    weights: Weights

    @property
    def role(self) -> str:
        """The network's name, but "refiner" for the labeler that takes other inputs."""
        return "refiner" if self.network == "labeler" and self.method.guided else self.network

    def description(self) -> dict:
        """The metadata."""
        return {
            "format_version": FORMAT_VERSION,
            "network": self.network,
            "model": self.model,
            "recipe": self.recipe,
            "architecture": asdict(self.architecture),
            "method": asdict(self.method),
            "flow": self.flow,
        }

    @staticmethod
    def described(metadata: str, path: Path) -> "Checkpoint":
        """The checkpoint that a file's metadata describes, still without its weights."""
        try:
            fields = json.loads(metadata)
            if fields.pop("format_version") > FORMAT_VERSION:
                raise UgplError(f"{path} was written by a later ugpl. Upgrade ugpl to read it.")
            sizes = fields["architecture"]
            sizes |= {name: tuple(x) for name, x in sizes.items() if isinstance(x, list)}
            fields |= {"architecture": Architecture(**sizes), "method": Method(**fields["method"])}
            return Checkpoint(**fields, weights={})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UgplError(
                f"The metadata of {path} is damaged ({error!r}). Copy it again."
            ) from error

    def save(self, path: Path) -> None:
        metadata = {METADATA_KEY: json.dumps(self.description())}
        with replacing(path) as temporary:
            temporary.write_bytes(serialize(self.weights, metadata))

    def require(self, networks: tuple[str, ...], path: Path) -> "Checkpoint":
        if self.network not in networks:
            raise UgplError(
                f"{path} holds the {self.network} network. Give one of: {', '.join(networks)}."
            )
        return self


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
    """Read one of a run's own checkpoints. `weights_convert` reads any file."""
    weights, metadata = read_safetensors(path)
    checkpoint = Checkpoint.described(metadata.get(METADATA_KEY, ""), path)
    return replace(checkpoint.require((network,), path), weights=weights)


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
