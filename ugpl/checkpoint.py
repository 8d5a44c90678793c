"""The native checkpoint: safetensors, with all that is needed to use it in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from dataclasses import fields as fields_of
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, deserialize, safe_open
from safetensors.numpy import save as serialize

from ugpl.backend import Shapes, Weights
from ugpl.config import Architecture, Method
from ugpl.errors import UgplError, some
from ugpl.files import replacing

FORMAT_VERSION = 1
METADATA_KEY = "ugpl"
NUMBER_TYPES = {"F64", "F32", "F16", "I64", "I32"}  # that NumPy reads and weights may have
NETWORK_NAMES = ("pretrain", "labeler", "saliency", "discriminator")

# The footage that a network has learnt from, by its digest, with the positions of its masks.
Seen = dict[str, list[int]]


@dataclass(frozen=True)
class Checkpoint:
    network: str
    model: str
    recipe: str
    architecture: Architecture
    method: Method
    flow: str | None  # "dis" or "supplied", for a network that reads flow
    weights: Weights
    seen: Seen = field(default_factory=dict)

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
        } | ({"seen": self.seen} if self.seen else {})

    @staticmethod
    def described(metadata: str, path: Path) -> "Checkpoint":
        """The checkpoint that a file's metadata describes, still without its weights."""
        try:
            fields = json.loads(metadata)
            if fields.pop("format_version") > FORMAT_VERSION:
                raise UgplError(f"{path} was written by a later ugpl. Upgrade ugpl to read it.")
            _require_known(fields, path)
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


def all_seen(*each: Seen) -> Seen:
    digests = sorted({digest for seen in each for digest in seen})
    return {x: sorted({index for seen in each for index in seen.get(x, ())}) for x in digests}


def _require_known(described: dict, path: Path) -> None:
    """A setting that this version lacks may change what the weights mean."""
    unknown = [
        name
        for section, kind in (
            (described, Checkpoint),
            (described["architecture"], Architecture),
            (described["method"], Method),
        )
        for name in sorted(section.keys() - {x.name for x in fields_of(kind)})
    ]
    if unknown:
        raise UgplError(
            f"{path} has the setting {some(unknown)}, which this version of ugpl lacks. "
            "A later ugpl probably wrote it: upgrade ugpl to read it."
        )


def read_safetensors(path: Path) -> tuple[Weights, dict[str, str]]:
    """A safetensors file's tensors and metadata. bfloat16 is widened to float32."""
    if not path.is_file():
        raise UgplError(f"{path} is not a file. Give the path of a .safetensors file.")
    try:
        with safe_open(path, "np") as file:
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
    except SafetensorError as error:
        raise UgplError(f"{path} is truncated, or is not a safetensors file ({error}).") from error


def _bfloat16_tensors(path: Path) -> Weights:
    """NumPy has no such type. Its 16 bits are the upper half of a float32."""
    return {
        name: (np.frombuffer(x["data"], "<u2").astype("<u4") << 16).view("<f4").reshape(x["shape"])
        for name, x in deserialize(path.read_bytes())
        if x["dtype"] == "BF16"
    }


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
