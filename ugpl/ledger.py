"""What a folder of outputs knows of each sequence in it.

`predict`, `frames` and `label --weights` keep this in `.ugpl.json`, and a run in its `run.json`.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ugpl.errors import UgplError
from ugpl.files import LOCK, write_text

FILE, RUN_RECORD = ".ugpl.json", "run.json"
FORMAT_VERSION = 1
UNREADABLE = (ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True)
class Entry:
    kind: str  # "maps", "labels" or "frames"
    made_from: dict[str, str] = field(default_factory=dict)  # a digest of each input
    # The frames whose masks the labeler had or had learnt from. An early run does not say.
    given: list[str] | None = field(default_factory=list)
    trained_on: bool = False  # the network that made the maps had learnt from this footage


def read(folder: Path) -> dict[str, Entry]:
    """The entries of the sequences that are there."""
    if not (path := folder / FILE).exists():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise UgplError(f"{path} was written by a later ugpl. Upgrade ugpl to read it.")
        entries = {name: Entry(**x) for name, x in stored["sequences"].items()}
    except UNREADABLE as error:
        raise UgplError(f"{path} is damaged, or is not ugpl's. Move it away.") from error
    return {name: entry for name, entry in entries.items() if (folder / name).exists()}


def write(folder: Path, entries: Mapping[str, Entry]) -> None:
    content = {"format_version": FORMAT_VERSION, "sequences": as_json(entries)}
    write_text(folder / FILE, json.dumps(content) + "\n")


def as_json(entries: Mapping[str, Entry]) -> dict[str, dict]:
    return {name: asdict(entry) for name, entry in entries.items()}


def run_record(folder: Path) -> dict:
    """The content of a run's `run.json`, or nothing if the folder is no run."""
    with suppress(OSError, *UNREADABLE):
        record = json.loads((folder / RUN_RECORD).read_bytes())
        if record["identity"]["command"]:
            return record
    return {}


def is_output(folder: Path) -> bool:
    return any((folder / name).exists() for name in (FILE, LOCK)) or bool(run_record(folder))


def entries_in(folder: Path) -> dict[str, Entry]:
    """What is known of each sequence in a folder, whichever command wrote it."""
    folder = folder.resolve()
    for run, kind, command in ((folder, "labels", "label"), (folder.parent, folder.name, "train")):
        record = run_record(run)
        if record and record["identity"]["command"] == command and kind in ("labels", "maps"):
            if "outputs" in record:
                own = {name: Entry(**x) for name, x in record["outputs"][kind].items()}
            else:
                own = _early_entries(run, folder, kind)
            return own | read(folder)
    if (folder / "doubt.csv").exists():  # the only trace of an early `label --weights`
        return _early_entries(folder, folder, "labels") | read(folder)
    return read(folder)


def early_training_names(run: Path) -> set[str]:
    """An early run's record does not list the sequences that it trained on, but its files do."""
    return {path.name for name in ("labels", "cache") for path in (run / name).glob("*")}


def _early_entries(run: Path, folder: Path, kind: str) -> dict[str, Entry]:
    trained = early_training_names(run)
    return {
        x.name: Entry(kind, given=None)
        if kind == "labels"
        else Entry(kind, {}, [], x.name in trained)
        for x in folder.glob("*")
        if x.is_dir()
    }
