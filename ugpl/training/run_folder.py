"""The folder that holds one run, and that no other run may write to."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path

import yaml

from ugpl import ledger
from ugpl.config import PLACES, Config
from ugpl.console import say
from ugpl.data import names
from ugpl.data.cache import clear_cache
from ugpl.data.clips import Clip
from ugpl.errors import UgplError, some
from ugpl.files import first_free, locked, remove_if_empty, remove_partial, write_text
from ugpl.inference.outputs import require_outside_data
from ugpl.ledger import RUN_RECORD, Entry
from ugpl.settings import flatten
from ugpl.team import Team
from ugpl.training.material import STARTS, Digest, Material
from ugpl.training.rounds import Rounds, contradicts_masks

FORMAT_VERSION = 1
# A new run takes other names for these if the user's folder has them already.
WORK_FOLDERS = {
    "train": {"cache": "cache", "state": "state", "rounds": ".earlier"},
    "label": {"cache": ".cache", "state": ".state", "rounds": ".earlier"},
}
# Settings that the first run folders of this version lack, with the values that they meant.
UNSTATED = {
    "method.guided": False,
    "method.matching": True,
    "method.aux_weight": 1.0,
    "method.rgb_weight": 1.0,
    "method.noise_suppression": True,
    "sparse_every": 1,
    "pseudo_share": 0.5,
}


class RunFolder:
    """`command` is "train", or "label" for a run that writes its labels beside its files."""

    def __init__(self, path: Path, command: str, config: Config) -> None:
        self.path, self.config = path, config
        # Places may move: a digest tells if what they hold is the same.
        settings = {
            key: value for key, value in flatten(asdict(config)).items() if key not in PLACES
        }
        self.identity = json.loads(json.dumps({"command": command, **settings}))
        self.labels = path / "labels" if command == "train" else path
        self.folders = WORK_FOLDERS[command]
        self.record, self.metrics = path / RUN_RECORD, path / "metrics.jsonl"
        self.maps = path / "maps"
        self.events = path / "tensorboard" if command == "train" else path

    @property
    def cache(self) -> Path:
        return self.path / self.folders["cache"]

    @property
    def state(self) -> Path:
        return self.path / self.folders["state"]

    @property
    def rounds(self) -> Rounds:
        return Rounds(self.path, self.path / self.folders["rounds"])

    def checkpoint(self, network: str) -> Path:
        return self.path / f"{network}.safetensors"

    def has_maps(self, folder: Path, clips: list[Clip]) -> bool:
        return bool(clips) and all((folder / clip.name).is_dir() for clip in clips)

    def require_ours(self, digest: Digest | None = None) -> None:
        """Refuse anything but an empty folder or this same run. Nothing is written."""
        if self.path.exists() and not self.path.is_dir():
            raise UgplError(f"{self.path} is a file. Choose a folder for --out.")
        # Listed first: a run that starts meanwhile writes its record before anything else.
        occupied = self.path.exists() and names.entries(self.path)
        if not self.record.exists():
            if occupied:
                raise UgplError(
                    f"{self.path} already holds other files. Choose a new or empty --out."
                )
            require_outside_data(self.path)
            return
        try:
            changed = self._changes(json.loads(self.record.read_bytes()), digest)
        except (ValueError, KeyError, TypeError, AttributeError):
            changed = ["its format"]
        if changed:
            raise UgplError(
                f"{self.path} holds another run, which differs in {some(changed)}. "
                "Choose another --out."
            )

    @contextmanager
    def claim(self, material: Material, team: Team) -> Iterator[None]:
        """Hold the folder for this run, and record what the run is."""
        require_outside_data(self.path, material.train + material.val)
        digest = material.digest(self.config)
        with self._hold(material, digest) if team.leads else nullcontext():
            team.wait()
            self.require_ours(digest)
            if not self.record.exists():
                raise UgplError(
                    f"Rank {team.rank} does not see the run in {self.path}. "
                    "Put --out on a file system that all hosts share."
                )
            self.folders = ledger.run_record(self.path)["folders"]
            yield

    @contextmanager
    def _hold(self, material: Material, digest: Digest) -> Iterator[None]:
        self.require_ours(digest)
        with locked(self.path):
            self.require_ours(digest)  # another run may have come and gone meanwhile
            stored = ledger.run_record(self.path)
            free = {key: first_free(self.path / name).name for key, name in self.folders.items()}
            self.folders = stored.get("folders", self.folders) if stored else free
            sequences = [self.labels / x.name for x in material.train]
            cached = [self.cache / x.name for clip in material.train for x in clip.by_object()]
            remove_partial(self.path, self.labels, self.maps, self.state, *sequences, *cached)
            if stored and self.identity["command"] == "label":
                self._end_round_if_changed(stored, material.train, digest)
            elif stored:
                self._require_own_maps(material)
            record = {"format_version": FORMAT_VERSION, "identity": self.identity}
            record |= {"data": digest.whole, "parts": digest.parts, "footage": digest.footage}
            record |= {"content": digest.content, "folders": self.folders}
            self._write_json(RUN_RECORD, stored | record)
            settings = yaml.safe_dump(asdict(self.config), sort_keys=False, allow_unicode=True)
            write_text(self.path / "config.yaml", settings)
            yield

    def _changes(self, stored: dict, digest: Digest | None) -> list[str]:
        identity = UNSTATED | stored["identity"]
        changed = [key for key, x in self.identity.items() if identity.get(key) != x]
        if not digest:
            return changed
        # Early records have no content, and are matched by their files' names and sizes alone.
        content = stored.get("content", {})
        parts = [
            x for x in digest.content if content.get(x, digest.content[x]) != digest.content[x]
        ]
        relisted = digest.whole != stored["data"] and not self._has_new_masks(stored, digest)
        if relisted:
            before = stored.get("parts", digest.parts)
            parts = [x for x in before | digest.parts if before.get(x) != digest.parts.get(x)]
        if relisted or parts:
            changed.append(f"the data ({some(parts)})" if parts else "the data")
        return changed

    def _has_new_masks(self, stored: dict, digest: Digest) -> bool:
        """`label` may go on with the same footage under other masks, and with more of it."""
        return (
            self.identity["command"] == "label"
            and "footage" in stored
            and stored["footage"].items() <= digest.footage.items()
            and stored["parts"][STARTS] == digest.parts[STARTS]
        )

    def _end_round_if_changed(self, stored: dict, clips: list[Clip], digest: Digest) -> None:
        """Move aside the labels that do not follow the present masks. They may hold edits."""
        present = [clip for clip in clips if os.path.lexists(self.labels / clip.name)]
        theirs = ledger.read(self.path)  # what other commands have written here
        ours = stored.get("footage", digest.footage) if self.checkpoint("labeler").exists() else {}
        if (self.path / ledger.FILE).exists():
            ledger.write(self.path, theirs)  # without sequences that are gone
        if unknown := [x.name for x in present if x.name not in ours and x.name not in theirs]:
            raise UgplError(
                f"{self.path} already holds {some(unknown)}, which this run did not make. "
                "Move that away, or choose another --out."
            )
        changed = stored["data"] != digest.whole or any(x.name in theirs for x in present)
        if not changed and "content" not in stored:
            # An early run may have read the same files in another way.
            given = (x.thinned(self.config.every) for x in present)
            changed = any(contradicts_masks(self.labels, x) for x in given)
        if not changed:
            return
        clear_cache(self.cache, digest.footage)
        saved = [x for x in self.state.glob("labeler-*") if (x / "progress.json").exists()]
        kept = self.rounds.end([*(self.labels / clip.name for clip in present), *saved])
        remove_if_empty(self.state)
        if theirs:
            ledger.write(self.path, ledger.read(self.path))  # without what has moved
        say(f"The masks have changed. The earlier labels and labeler are moved to {kept}.")

    def _require_own_maps(self, material: Material) -> None:
        for folder, clips in ((self.labels, material.train), (self.maps, material.val)):
            if theirs := sorted(ledger.read(folder).keys() & {clip.name for clip in clips}):
                raise UgplError(
                    f"{folder} holds {some(theirs)} from another command. Move that away."
                )

    def describe_outputs(self, labels: Mapping[str, Entry], maps: Mapping[str, Entry]) -> None:
        """Record what `ugpl evaluate` must know of the sequences that this run writes."""
        outputs = {"labels": ledger.as_json(labels), "maps": ledger.as_json(maps)}
        self._write_json(RUN_RECORD, ledger.run_record(self.path) | {"outputs": outputs})

    def add_scores(self, name: str, scores: dict) -> None:
        """Beside those of other stages, which a call with an earlier `--until` does not redo."""
        path = self.path / "scores.json"
        earlier = json.loads(path.read_bytes()) if path.exists() else {}
        self._write_json(path.name, earlier | {name: scores})

    def _write_json(self, name: str, content: dict) -> None:
        write_text(self.path / name, json.dumps(content, indent=2) + "\n")
