"""A ledger says which files ugpl wrote, and from what. So it can renew them, and keep any other.

A picture is known by its pixels, so one that was only saved again is still ugpl's.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ugpl.errors import UgplError
from ugpl.formats.manifest import UNREADABLE
from ugpl.formats.migrations import LEDGER_MIGRATIONS, migrated, version_of
from ugpl.system.files import remove_if_empty, scratch_in, write_json
from ugpl.system.threads import prefetch


class Line(NamedTuple):
    kind: str  # such as "labels" or "overlay"
    source: str  # a digest of what it was made from
    digests: list[str]  # of its content. While it is being replaced, there are two.
    mask: str = ""  # a digest of the mask that the data had for a label's frame


class Ledger:
    """It covers the files of one `topic`, such as a sequence, by their paths from `folder`."""

    def __init__(self, folder: Path, topic: str = "") -> None:
        self.folder, self.path = folder, folder / f".ugpl-{digest_of(topic)}.json"
        self.lines: dict[str, Line] = {}
        if self.path.exists():
            try:
                stored = migrated(json.loads(self.path.read_bytes()), self.path, LEDGER_MIGRATIONS)
                self.lines = {name: Line(*x) for name, x in stored["files"].items()}
            except UNREADABLE as error:
                raise UgplError(f"{self.path} is damaged. Choose another --out.") from error

    def names(self, kind: str) -> list[str]:
        return [name for name, line in self.lines.items() if line.kind == kind]

    def foreign(self, kind: str, names: Iterable[str]) -> list[str]:
        """Return those that are there, but not as ugpl wrote them."""

        def is_foreign(name: str) -> bool:
            line, path = self.lines.get(name), self.folder / name
            return not (line and line.kind == kind and _content_digest(path) in line.digests)

        present = [name for name in names if os.path.lexists(self.folder / name)]
        return [x for x, flag in zip(present, prefetch(is_foreign, present), strict=True) if flag]

    def is_current(self, name: str, source: str) -> bool:
        line = self.lines.get(name)
        return bool(line and line.source == source and (self.folder / name).exists())

    @contextmanager
    def renewing(self, lines: Mapping[str, Line]) -> Iterator[Path]:
        """Yield a folder to write these files in. They take their places if the block succeeds."""
        with scratch_in(self.folder) as scratch:
            for parent in {(scratch / name).parent for name in lines}:
                parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            digests = prefetch(_synced_digest, (scratch / name for name in lines))
            new = {
                k: x._replace(digests=[y]) for (k, x), y in zip(lines.items(), digests, strict=True)
            }
            for kind in {x.kind for x in lines.values()}:  # a user may have edited one meanwhile
                for name in self.foreign(kind, [k for k, x in lines.items() if x.kind == kind]):
                    del new[name]
            # After a kill, either content must pass for ugpl's, and neither for current.
            old = {name: self.lines[name].digests if name in self.lines else [] for name in new}
            self._save(
                {k: x._replace(source="", digests=x.digests + old[k]) for k, x in new.items()}
            )
            for name in new:
                self._move_in(scratch, Path(name))
            self._save(new)

    def remove(self, kind: str, names: Iterable[str]) -> list[str]:
        """Remove those that are ugpl's own, and return the others."""
        inside = [x for x in names if not Path(x).anchor and ".." not in Path(x).parts]
        kept = self.foreign(kind, inside)
        for name in (gone := set(inside) - set(kept)):
            (self.folder / name).unlink(missing_ok=True)
            remove_if_empty(*(self.folder / x for x in Path(name).parents[:-1]))
            self.lines.pop(name, None)
        if gone:
            self._save({})
        return kept

    def _move_in(self, scratch: Path, name: Path) -> None:
        """A new folder is moved as one, so that it appears whole."""
        if (scratch / name).exists():
            top = next((x for x in name.parents[::-1] if not (self.folder / x).exists()), name)
            (scratch / top).replace(self.folder / top)

    def _save(self, lines: Mapping[str, Line]) -> None:
        self.lines |= lines
        write_json(self.path, version_of(LEDGER_MIGRATIONS) | {"files": self.lines})


def digest_of(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _synced_digest(path: Path) -> str:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    return _content_digest(path)


def _content_digest(path: Path) -> str:
    """Return a digest, or nothing for a file that cannot be read."""
    digest = hashlib.sha256()
    try:
        if path.suffix == ".png":
            with Image.open(path) as image:
                pixels = np.asarray(image if image.mode == "L" else image.convert("RGBA"))
            if (
                pixels.ndim == 3
                and (pixels[..., 3] == 255).all()
                and (pixels[..., 1:3] == pixels[..., :1]).all()
            ):
                pixels = pixels[..., 0]
            digest.update(b"%r %b" % (pixels.shape, pixels.tobytes()))
        else:
            with path.open("rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return ""
    return digest.hexdigest()[:16]
