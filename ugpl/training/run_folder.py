"""The folder that holds one run, and that no other run may write to."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import yaml
from filelock import FileLock, Timeout

from ugpl.config import PLACES, Config
from ugpl.console import say
from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.stills import Still
from ugpl.errors import UgplError, some
from ugpl.files import remove_partial, write_text
from ugpl.settings import flatten
from ugpl.team import Team

FORMAT_VERSION = 1
STARTS = "--init or --labels"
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
# What one round of `ugpl label` writes, beside the sequences. run.json is moved last.
ROUND_FILES = (
    "labeler.safetensors", ".state", ".cache", "events.out.tfevents.*", "metrics.jsonl",
    "scores.json", "report.html", "doubt.csv", "doubt.html", "config.yaml", "run.json",
)  # fmt: skip


class Digest(NamedTuple):
    whole: str
    parts: dict[str, str]  # of each clip and so on, to name the one that changed
    footage: dict[str, str]  # of each clip, without its masks


def data_digest(clips: list[Clip], stills: list[Still], starts: list[Path]) -> Digest:
    parts = {"the stills": _digest([], stills, []), STARTS: _digest([], [], starts)}
    parts |= {f"sequence {clip.name}": _digest([clip], [], []) for clip in clips}
    footage = {clip.name: _digest([replace(clip, masks={})], [], []) for clip in clips}
    return Digest(_digest(clips, stills, starts), parts, footage)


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
        self.rounds = path / ".earlier"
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
            if self.record.exists():
                self._end_round(json.loads(self.record.read_bytes()), digest)
            content = {"data": digest.whole, "parts": digest.parts, "footage": digest.footage}
            record = {"format_version": FORMAT_VERSION, "identity": self.identity}
            self._write_json("run.json", record | content)
            settings = yaml.safe_dump(asdict(self.config), sort_keys=False, allow_unicode=True)
            write_text(self.path / "config.yaml", settings)
            yield

    def _changes(self, stored: dict, digest: Digest | None) -> list[str]:
        identity = UNSTATED | stored["identity"]
        changed = [key for key, x in self.identity.items() if identity.get(key) != x]
        if digest and digest.whole != stored["data"] and not self._has_new_masks(stored, digest):
            before = stored.get("parts", digest.parts)
            parts = [x for x in before | digest.parts if before.get(x) != digest.parts.get(x)]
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

    def _end_round(self, stored: dict, digest: Digest) -> None:
        """If the masks have changed, move the last round aside: the user may have edited it."""
        if stored["data"] == digest.whole:
            return
        kept = self.rounds / str(1 + max(self._round_numbers(), default=0))
        kept.mkdir(parents=True)
        sequences = [self.labels / name for name in digest.footage if name in stored["footage"]]
        for path in sequences + [x for pattern in ROUND_FILES for x in self.path.glob(pattern)]:
            if path.exists():
                path.rename(kept / path.name)
        say(f"The masks have changed. The earlier labels and labeler are moved to {kept}.")

    def earlier_labeler(self) -> Path | None:
        """That of the last round to have finished one."""
        files = (self.rounds / f"{n}/labeler.safetensors" for n in self._round_numbers()[::-1])
        return next((file for file in files if file.exists()), None)

    def _round_numbers(self) -> list[int]:
        return sorted(int(x.name) for x in self.rounds.glob("*") if x.name.isdecimal())

    def add_scores(self, name: str, scores: dict) -> None:
        """Beside those of other stages, which a call with an earlier `--until` does not redo."""
        path = self.path / "scores.json"
        earlier = json.loads(path.read_bytes()) if path.exists() else {}
        self._write_json(path.name, earlier | {name: scores})

    def _write_json(self, name: str, content: dict) -> None:
        write_text(self.path / name, json.dumps(content, indent=2) + "\n")
