"""A manifest says what each sequence in a folder of outputs was made from.

`predict`, `frames` and `label --weights` keep it in `.ugpl.json`. A run keeps it in its record.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ugpl.errors import UgplError
from ugpl.formats.migrations import MANIFEST_MIGRATIONS, migrated, version_of
from ugpl.system.files import write_json

MANIFEST = ".ugpl.json"
UNREADABLE = (ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True)
class Entry:
    kind: str  # "maps", "labels" or "frames"
    made_from: dict[str, str] = field(default_factory=dict)  # a digest of each input
    # These are the frames whose masks the labeler had or had learnt from, or None if not known.
    given: list[str] | None = field(default_factory=list)
    trained_on: bool = False  # the network that made the maps had learnt from this footage


def read(folder: Path) -> dict[str, Entry]:
    """Return the entries of the sequences that are there."""
    if not (path := folder / MANIFEST).exists():
        return {}
    try:
        stored = migrated(json.loads(path.read_bytes()), path, MANIFEST_MIGRATIONS)
        entries = as_entries(stored["sequences"])
    except UNREADABLE as error:
        raise UgplError(f"{path} is damaged, or is not ugpl's. Move it away.") from error
    return {name: entry for name, entry in entries.items() if (folder / name).exists()}


def write(folder: Path, entries: Mapping[str, Entry]) -> None:
    sequences = {name: asdict(entry) for name, entry in entries.items()}
    write_json(folder / MANIFEST, version_of(MANIFEST_MIGRATIONS) | {"sequences": sequences})


def as_entries(stored: Mapping[str, dict]) -> dict[str, Entry]:
    return {name: Entry(**fields) for name, fields in stored.items()}
