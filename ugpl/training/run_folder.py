"""The folder that holds one run, and that no other run may write to."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import yaml
from filelock import FileLock, Timeout

from ugpl.config import PLACES, Config
from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.stills import Still
from ugpl.errors import UgplError, some
from ugpl.files import remove_partial, write_text
from ugpl.settings import flatten
from ugpl.team import Team

FORMAT_VERSION = 1


class Digest(NamedTuple):
    whole: str
    parts: dict[str, str]  # of each clip and so on, to name the one that changed


def data_digest(clips: list[Clip], stills: list[Still], starts: list[Path]) -> Digest:
    parts = {"the stills": _digest([], stills, []), "--init or --labels": _digest([], [], starts)}
    parts |= {f"sequence {clip.name}": _digest([clip], [], []) for clip in clips}
    return Digest(_digest(clips, stills, starts), parts)


def _digest(clips: list[Clip], stills: list[Still], starts: list[Path]) -> str:
    """Covers the content of masks and checkpoints, and the name and size of the other files."""
    digest = hashlib.sha256()
    masks = [path for clip in clips for mask in clip.masks.values() for path in mask.files]
    masks += [mask for _, mask in stills]
    others = [
        path for clip in clips for path in (*(clip.files or [clip.source]), *clip.flow.values())
    ]
    for path in masks + starts:
        digest.update(os.fsencode(path.name) + path.read_bytes())
    for path in others + [image for image, _ in stills]:
        digest.update(os.fsencode(f"{path.name} {path.stat().st_size}"))
    digest.update(json.dumps([clip.name + "/sparse" * clip.sparse for clip in clips]).encode())
    return digest.hexdigest()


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
        self.cache = path / ("cache" if command == "train" else ".cache")
        self.state = path / ("state" if command == "train" else ".state")
        self.record, self.metrics = path / "run.json", path / "metrics.jsonl"
        self.maps = path / "maps"
        self.events = path / "tensorboard" if command == "train" else path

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
    def claim(self, digest: Digest, team: Team) -> Iterator[None]:
        """Hold the folder for this run, and record what the run is."""
        with self._hold(digest) if team.leads else nullcontext():
            team.wait()
            self.require_ours(digest)
            if not self.record.exists():
                raise UgplError(
                    f"Rank {team.rank} does not see the run in {self.path}. "
                    "Put --out on a file system that all hosts share."
                )
            yield

    @contextmanager
    def _hold(self, digest: Digest) -> Iterator[None]:
        self.require_ours(digest)
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise UgplError(
                f"A run is at work in {self.path}. Wait, or choose another --out."
            ) from None
        with lock:
            self.require_ours(digest)  # another run may have come and gone meanwhile
            remove_partial(self.path)
            record = {"format_version": FORMAT_VERSION, "identity": self.identity}
            self._write_json("run.json", record | {"data": digest.whole, "parts": digest.parts})
            settings = yaml.safe_dump(asdict(self.config), sort_keys=False, allow_unicode=True)
            write_text(self.path / "config.yaml", settings)
            yield

    def _changes(self, stored: dict, digest: Digest | None) -> list[str]:
        changed = [key for key, x in self.identity.items() if stored["identity"].get(key) != x]
        if digest and digest.whole != stored["data"]:
            before = stored.get("parts", digest.parts)
            parts = [x for x in before | digest.parts if before.get(x) != digest.parts.get(x)]
            changed.append(f"the data ({some(parts)})" if parts else "the data")
        return changed

    def add_scores(self, name: str, scores: dict) -> None:
        """Beside those of other stages, which a call with an earlier `--until` does not redo."""
        path = self.path / "scores.json"
        earlier = json.loads(path.read_bytes()) if path.exists() else {}
        self._write_json(path.name, earlier | {name: scores})

    def _write_json(self, name: str, content: dict) -> None:
        write_text(self.path / name, json.dumps(content, indent=2) + "\n")
