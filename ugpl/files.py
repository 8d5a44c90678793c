"""Writes that are either whole or absent."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from ugpl.errors import UgplError

PARTIAL = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name for a file or folder, which becomes `path` when the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(mkdtemp(prefix=PARTIAL, dir=path.parent))
    temporary = scratch / path.name
    try:
        yield temporary
        # Or a host that loses power could keep the name without the content.
        for written in filter(Path.is_file, [temporary, *temporary.rglob("*")]):
            with written.open("r+b") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        shutil.rmtree(scratch)


def remove_whole(folder: Path) -> None:
    """It loses its name first, so that a kill cannot leave half of it there."""
    doomed = folder.rename(folder.with_name(PARTIAL + folder.name))
    shutil.rmtree(doomed)


def remove_partial(folder: Path) -> None:
    """What killed writes have left, at any depth. Nothing may be writing there."""
    for scratch in list(folder.rglob(f"{PARTIAL}*")):
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        # A file name that is not UTF-8 shows as its bytes.
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def require_absent(*paths: Path) -> None:
    if taken := [path for path in paths if path.exists()]:
        raise UgplError(f"{taken[0]} exists already. Choose another name, or remove it.")
