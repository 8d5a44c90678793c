"""A run folder holds one run, and no other run may write to it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import yaml

from ugpl.backends.ranks import ProcessGroup
from ugpl.config.schema import Config
from ugpl.data import names
from ugpl.data.cache import STILLS
from ugpl.data.clips import Clip
from ugpl.data.guards import require_outside_data
from ugpl.errors import UgplError, some
from ugpl.formats import manifest
from ugpl.formats.log import LOG
from ugpl.formats.manifest import Entry
from ugpl.formats.run_record import RunRecord, read_record
from ugpl.system.files import first_free, locked, remove_partial, write_json, write_text
from ugpl.training.identity import changed_data, identity_of, record_of
from ugpl.training.rounds import Rounds
from ugpl.training.run_data import TrainingData
from ugpl.training.settings import stored_settings

# A new run takes other names for these if the user's folder has them already.
WORK_FOLDERS = {
    "train": {"cache": "cache", "state": "state", "rounds": ".earlier"},
    "label": {"cache": ".cache", "state": ".state", "rounds": ".earlier"},
}


class RunFolder:
    """`command` is "train", or "label" for a run that writes its labels beside its files."""

    def __init__(self, path: Path, command: str, config: Config) -> None:
        self.path, self.command, self.config = path, command, config
        self.labels = path / "labels" if command == "train" else path
        self.events = path / "tensorboard" if command == "train" else path
        self.maps, self.metrics = path / "maps", path / LOG
        self.folders = WORK_FOLDERS[command]

    @property
    def cache(self) -> Path:
        return self.path / self.folders["cache"]

    @property
    def state(self) -> Path:
        return self.path / self.folders["state"]

    @property
    def rounds(self) -> Rounds:
        return Rounds(self.path, self.path / self.folders["rounds"], self.cache, self.state)

    def checkpoint(self, network: str) -> Path:
        return self.path / f"{network}.safetensors"

    def has_maps(self, folder: Path, clips: list[Clip]) -> bool:
        return bool(clips) and all((folder / clip.name).is_dir() for clip in clips)

    def require_ours(self, record: RunRecord | None = None) -> RunRecord | None:
        """Refuse anything but an empty folder or this same run, and return its stored record.

        Given this run's `record`, it compares the data as well as the settings.
        """
        if self.path.exists() and not self.path.is_dir():
            raise UgplError(f"{self.path} is a file. Choose a folder for --out.")
        # It is listed first, since a run that starts meanwhile writes its record before all else.
        occupied = self.path.exists() and names.entries(self.path)
        if not (stored := read_record(self.path)):
            if occupied:
                raise UgplError(
                    f"{self.path} already holds other files. Choose a new or empty --out."
                )
            require_outside_data(self.path)
            return None
        earlier = {"command": stored.command} | stored_settings(stored, self.path)
        changed = [
            key for key, x in identity_of(self.command, self.config).items() if earlier[key] != x
        ]
        if changed := changed + (changed_data(stored, record) if record else []):
            raise UgplError(
                f"{self.path} holds another run, which differs in {some(changed)}. "
                "Choose another --out."
            )
        return stored

    @contextmanager
    def claim(self, data: TrainingData, group: ProcessGroup) -> Iterator[None]:
        """Hold the folder for this run, and record what the run is."""
        require_outside_data(self.path, data.train + data.val)
        record = record_of(self.command, self.config, data)
        with self._hold(data, record) if group.is_main else nullcontext():
            group.wait()
            if not (stored := self.require_ours(record)):
                raise UgplError(
                    f"Rank {group.rank} does not see the run in {self.path}. "
                    "Put --out on a file system that all hosts share."
                )
            self.record, self.folders = stored, stored.folders
            yield

    def describe_outputs(self, labels: dict[str, Entry], maps: dict[str, Entry]) -> None:
        """Record what `ugpl evaluate` must know of the sequences that this run writes."""
        replace(self.record, outputs={"labels": labels, "maps": maps}).write(self.path)

    def add_scores(self, name: str, scores: dict) -> None:
        """Add to the scores of other stages, which an earlier `--until` leaves alone."""
        path = self.path / "scores.json"
        write_json(path, (json.loads(path.read_bytes()) if path.exists() else {}) | {name: scores})

    @contextmanager
    def _hold(self, data: TrainingData, record: RunRecord) -> Iterator[None]:
        self.require_ours(record)
        with locked(self.path):
            stored = self.require_ours(record)  # another run may have come and gone meanwhile
            free = {key: first_free(self.path / name).name for key, name in self.folders.items()}
            self.folders = stored.folders if stored else free
            sequences = [self.labels / x.name for x in data.train]
            cached = [self.cache / x.name for clip in data.train for x in clip.by_object()]
            cached += self.cache.glob(f"{STILLS}*")
            remove_partial(self.path, self.labels, self.maps, self.state, *sequences, *cached)
            if stored and self.command == "label":
                self.rounds.end_if_changed(stored, record, data.train)
            elif stored:
                self._require_own_maps(data)
            outputs = stored.outputs if stored else {}
            replace(record, folders=self.folders, outputs=outputs).write(self.path)
            settings = yaml.safe_dump(asdict(self.config), sort_keys=False, allow_unicode=True)
            write_text(self.path / "config.yaml", settings)
            yield

    def _require_own_maps(self, data: TrainingData) -> None:
        for folder, clips in ((self.labels, data.train), (self.maps, data.val)):
            if theirs := sorted(manifest.read(folder).keys() & {clip.name for clip in clips}):
                raise UgplError(
                    f"{folder} holds {some(theirs)} from another command. Move that away."
                )
