"""A run's `run.json` says what the run is, so that only the same run goes on in its folder."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ugpl.config.schema import Settings
from ugpl.formats import manifest
from ugpl.formats.manifest import MANIFEST, UNREADABLE, Entry, as_entries
from ugpl.formats.migrations import RUN_MIGRATIONS, migrated, undescribed, version_of
from ugpl.system.files import LOCK, write_json

RUN_RECORD = "run.json"


@dataclass(frozen=True)
class RunRecord:
    identity: Settings  # the `command`, and every setting but the paths
    paths: Settings  # these may change, since the digests tell whether the data is the same
    data: str  # a digest of the masks, and of the other files' names and sizes
    parts: dict[str, str]  # the same of each clip and so on, to name the one that changed
    footage: dict[str, str]  # the same of each clip, without its masks
    content: dict[str, str]  # a digest of the bytes of each part's pictures and flow, if known
    folders: dict[str, str] = field(default_factory=dict)  # the names of its working folders
    outputs: dict[str, dict[str, Entry]] = field(default_factory=dict)  # of "labels" and "maps"

    @property
    def command(self) -> str:
        return self.identity["command"]

    @property
    def settings(self) -> Settings:
        return {key: x for key, x in self.identity.items() if key != "command"} | self.paths

    def write(self, folder: Path) -> None:
        write_json(folder / RUN_RECORD, version_of(RUN_MIGRATIONS) | asdict(self))


def read_record(folder: Path) -> RunRecord | None:
    """Return the record of the run in this folder, or None if the folder holds no run."""
    with suppress(OSError, *UNREADABLE):
        path = folder / RUN_RECORD
        if (stored := json.loads(path.read_bytes()))["identity"]["command"]:
            stored = migrated(stored, path, RUN_MIGRATIONS)
            outputs = {kind: as_entries(x) for kind, x in stored.pop("outputs").items()}
            return RunRecord(**stored, outputs=outputs)
    return None


def is_output(folder: Path) -> bool:
    return any((folder / name).exists() for name in (MANIFEST, LOCK)) or bool(read_record(folder))


def entries_in(folder: Path) -> dict[str, Entry]:
    """Return what is known of each sequence in a folder, whichever command wrote it."""
    folder = folder.resolve()
    for run, kind, command in ((folder, "labels", "label"), (folder.parent, folder.name, "train")):
        if (record := read_record(run)) and record.command == command and kind in record.outputs:
            return record.outputs[kind] | manifest.read(folder)
    labelled = (folder / "doubt.csv").exists()  # the only trace of `label --weights` in version 1
    return as_entries(undescribed(folder, "labels") if labelled else {}) | manifest.read(folder)
