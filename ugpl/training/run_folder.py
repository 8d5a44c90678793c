"""The folder that holds one run, and that no other run may write to."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from ugpl.config import PLACES, Config
from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.stills import Still
from ugpl.errors import UgplError, some
from ugpl.files import write_text
from ugpl.settings import flatten

FORMAT_VERSION = 1


def data_digest(clips: list[Clip], stills: list[Still], starts: list[Path]) -> str:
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

    def __init__(self, path: Path, command: str, config: Config, backend: str) -> None:
        self.path, self.config = path, config
        # Places may move: a digest tells if what they hold is the same.
        settings = {
            key: value for key, value in flatten(asdict(config)).items() if key not in PLACES
        }
        self.identity = json.loads(json.dumps({"command": command, "backend": backend, **settings}))
        self.labels = path / "labels" if command == "train" else path
        self.cache = path / ("cache" if command == "train" else ".cache")
        self.maps = path / "maps"
        self.events = path / "tensorboard" if command == "train" else path

    def checkpoint(self, network: str) -> Path:
        return self.path / f"{network}.safetensors"

    def has_maps(self, folder: Path, clips: list[Clip]) -> bool:
        return bool(clips) and all((folder / clip.name).is_dir() for clip in clips)

    def require_ours(self, digest: str | None = None) -> None:
        """Refuse anything but an empty folder or this same run. Nothing is written."""
        if self.path.exists() and not self.path.is_dir():
            raise UgplError(f"{self.path} is a file. Choose a folder for --out.")
        record = self.path / "run.json"
        if not record.exists():
            if self.path.exists() and names.entries(self.path):
                raise UgplError(
                    f"{self.path} already holds other files. Choose a new or empty --out."
                )
            return
        try:
            stored = json.loads(record.read_bytes())
            changed = [key for key, x in self.identity.items() if stored["identity"].get(key) != x]
            changed += ["the data"] * (digest not in (None, stored["data"]))
        except (ValueError, KeyError, TypeError):
            changed = ["its format"]
        if changed:
            raise UgplError(
                f"{self.path} holds another run, which differs in {some(changed)}. "
                "Choose another --out."
            )

    @contextmanager
    def claim(self, digest: str) -> Iterator[None]:
        """Hold the folder for this run, and record what the run is."""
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
            self._write_json(
                "run.json",
                {"format_version": FORMAT_VERSION, "identity": self.identity, "data": digest},
            )
            settings = yaml.safe_dump(asdict(self.config), sort_keys=False, allow_unicode=True)
            write_text(self.path / "config.yaml", settings)
            yield

    def add_scores(self, name: str, scores: dict) -> None:
        """Beside those of other stages, which a call with an earlier `--until` does not redo."""
        path = self.path / "scores.json"
        earlier = json.loads(path.read_bytes()) if path.exists() else {}
        self._write_json(path.name, earlier | {name: scores})

    @contextmanager
    def logging(self, stage: str) -> Iterator[Callable[[dict], None]]:
        """Rows go to metrics.jsonl and TensorBoard, in place of an interrupted attempt's."""
        from tensorboardX import SummaryWriter  # it loads PyTorch, which only training can afford

        path = self.path / "metrics.jsonl"
        write_text(
            path, "".join(f"{json.dumps(x)}\n" for x in self.read_log() if x["stage"] != stage)
        )
        for stale in self.events.glob(f"events.out.tfevents.*.{stage}"):
            stale.unlink()
        with SummaryWriter(str(self.events.absolute()), filename_suffix=f".{stage}") as board:

            def log(row: dict) -> None:
                with path.open("a") as file:
                    file.write(json.dumps(row) + "\n")
                for name in row.keys() - {"stage", "step", "seconds"}:
                    board.add_scalar(f"{stage}/{name}", row[name], row["step"])
                board.flush()

            yield log

    def read_log(self) -> list[dict]:
        path = self.path / "metrics.jsonl"
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def _write_json(self, name: str, content: dict) -> None:
        write_text(self.path / name, json.dumps(content, indent=2) + "\n")
