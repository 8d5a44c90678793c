"""A checkpoint is a safetensors file, whose metadata has all that is needed to use it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from dataclasses import fields as fields_of
from pathlib import Path
from typing import Any

from ugpl.config.schema import Architecture, Method
from ugpl.errors import UgplError, some
from ugpl.formats.manifest import UNREADABLE
from ugpl.formats.migrations import CHECKPOINT_MIGRATIONS, migrated, version_of
from ugpl.formats.tensors import METADATA_KEY, Weights, read_safetensors, write_safetensors

OPTIMIZER = ".optimizer"  # follows a network's name, in the file of its optimiser's state

# For the digest of each clip that a network has learnt from, this has the positions of its masks.
Seen = dict[str, list[int]]


@dataclass(frozen=True)
class Trunk:
    """A frozen trunk is named in a checkpoint, and its weights stay in their own file."""

    name: str | None  # on Hugging Face, unless it is only a local file
    digest: str = ""  # of that file
    weights: Weights = field(default_factory=dict)


@dataclass(frozen=True)
class Trained:
    """This is one training that a network's weights have been through. It names no path."""

    stage: str
    ugpl: str  # the version
    batch: int
    data: dict[str, list[str]]  # each dataset's name, with those of its sequences
    masks: int
    stills: int
    steps: int = 0
    finished: bool = False
    scores: dict[str, Any] = field(default_factory=dict)  # with the datasets that they are `on`


@dataclass(frozen=True)
class Checkpoint:
    network: str  # the part that it plays in a run, such as "labeler"
    kind: str  # its folder in ugpl/models/, such as "guided"
    model: str
    recipe: str
    architecture: Architecture
    method: Method
    flow: str | None  # "dis" or "supplied", for a network that reads flow
    weights: Weights = field(default_factory=dict)
    seen: Seen = field(default_factory=dict)
    trunk: Trunk | None = None
    history: tuple[Trained, ...] = ()  # the oldest first

    def with_last(self, **changes: Any) -> "Checkpoint":
        """Return the checkpoint with these changes to its last training."""
        return replace(self, history=(*self.history[:-1], replace(self.history[-1], **changes)))

    def description(self) -> dict:
        """Return the metadata."""
        stated = asdict(replace(self, weights={}, trunk=None))
        del stated["weights"], stated["trunk"]
        if self.trunk:
            stated["trunk"] = {"name": self.trunk.name, "digest": self.trunk.digest}
        return version_of(CHECKPOINT_MIGRATIONS) | stated

    @staticmethod
    def described(metadata: str, path: Path) -> "Checkpoint":
        """Return the checkpoint that a file's metadata describes, still without its weights."""
        try:
            fields = migrated(json.loads(metadata), path, CHECKPOINT_MIGRATIONS)
            for name, section in (("architecture", Architecture), ("method", Method)):
                fields[name] = _made(section, fields[name], path)
            if "trunk" in fields:
                fields["trunk"] = _made(Trunk, fields["trunk"], path)
            fields["history"] = [_made(Trained, x, path) for x in fields.get("history", ())]
            return _made(Checkpoint, fields, path)
        except UNREADABLE as error:
            raise UgplError(
                f"The metadata of {path} is damaged ({error!r}). Copy it again."
            ) from error

    def save(self, path: Path) -> None:
        write_safetensors(path, self.weights, self.description())

    def require(self, networks: tuple[str, ...], path: Path) -> "Checkpoint":
        if self.network not in networks:
            raise UgplError(
                f"{path} holds the {self.network} network. Give one of: {', '.join(networks)}."
            )
        return self


def load(path: Path, network: str) -> Checkpoint:
    """Read one of a run's own checkpoints. `weights_convert` reads any file."""
    weights, metadata = read_safetensors(path)
    checkpoint = Checkpoint.described(metadata.get(METADATA_KEY, ""), path)
    return replace(checkpoint.require((network,), path), weights=weights)


def all_seen(*each: Seen) -> Seen:
    digests = sorted({digest for seen in each for digest in seen})
    return {x: sorted({index for seen in each for index in seen.get(x, ())}) for x in digests}


def require_known(settings: Iterable[str], known: Iterable[str], path: Path) -> None:
    """Refuse a setting that this version lacks, since it may change what the file means."""
    if unknown := sorted({*settings} - {*known}):
        raise UgplError(
            f"{path} has the setting {some(unknown)}, which this version of ugpl lacks. "
            "A later ugpl probably wrote it: upgrade ugpl to read it."
        )


def _made(section: Any, stored: dict, path: Path) -> Any:
    require_known(stored, (x.name for x in fields_of(section)), path)
    return section(**{key: tuple(x) if isinstance(x, list) else x for key, x in stored.items()})
