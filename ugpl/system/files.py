"""These writes are either whole or absent, and they never touch what ugpl did not make."""

import json
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ugpl.errors import UgplError

PARTIAL, LOCK = ".partial-", ".lock"


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder, which is removed after the block, or by `remove_partial`."""
    scratch = folder / _scratch_name(secrets.token_hex(4))
    scratch.mkdir(parents=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, which becomes `path` when the block succeeds."""
    with scratch_in(path.parent) as scratch:
        yield (temporary := scratch / path.name)
        # Or a host that loses power could keep the name without the content.
        for written in filter(Path.is_file, [temporary, *temporary.rglob("*")]):
            with written.open("r+b") as file:
                os.fsync(file.fileno())
        temporary.replace(path)


def remove_whole(folder: Path) -> None:
    """It loses its name first, so that a kill cannot leave half of it there."""
    shutil.rmtree(folder.rename(folder.with_name(_scratch_name(secrets.token_hex(4)))))


def remove_partial(*folders: Path) -> None:
    """Remove what killed writes have left in these folders. Nothing may be writing there."""
    for scratch in [x for folder in folders for x in folder.glob(f"{PARTIAL}*")]:
        if scratch.name == _scratch_name(scratch.name[len(PARTIAL) : -8]):
            shutil.rmtree(scratch, ignore_errors=True)


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _scratch_name(token: str) -> str:
    """It ends in a checksum of itself, so that no name that a person chose is taken for one."""
    return f"{PARTIAL}{token}{zlib.crc32(os.fsencode(f'ugpl {token}')):08x}"


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(encoded(text))


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def encoded(text: str) -> bytes:
    """Encode text in UTF-8. A file name that is not valid there shows as its bytes."""
    return text.encode(errors="backslashreplace")


def require_absent(*paths: Path) -> None:
    if taken := [path for path in paths if os.path.lexists(path)]:
        raise UgplError(f"{taken[0]} exists already. Choose another name, or remove it.")


def require_absent_or_ours(path: Path, mark: str) -> None:
    """Only a file with this text in it, as ugpl wrote it earlier, may be written over."""
    if not (path.is_file() and encoded(mark) in path.read_bytes()):
        require_absent(path)


def first_free(path: Path, is_taken: Callable[[Path], bool] = os.path.lexists) -> Path:
    """Return the first of `name`, `name-2`, `name-3`, ... that is not taken."""
    numbered = (path.with_name(path.name + f"-{n}" * (n > 1)) for n in count(1))
    return next(x for x in numbered if not is_taken(x))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other jobs out of it. A job that wrote nothing leaves no trace."""
    if folder.exists() and not folder.is_dir():
        raise UgplError(f"{folder} is a file. Choose a folder for --out.")
    made = [x for x in (folder, *folder.parents) if not x.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    # Locking may empty a file, so one that has content is somebody else's.
    file = first_free(
        folder / LOCK, lambda x: x.is_symlink() or (x.exists() and bool(x.stat().st_size))
    )
    before = None if file.exists() else {file, *folder.iterdir()}
    try:
        lock = FileLock(file).acquire(blocking=False)
    except Timeout:
        raise UgplError(f"A job is at work in {folder}. Wait, or choose another --out.") from None
    with lock:
        try:
            yield
        finally:
            if before == set(folder.iterdir()):
                file.unlink()
                remove_if_empty(*made)
