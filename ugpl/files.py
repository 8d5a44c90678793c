"""Writes that are either whole or absent."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from ugpl.errors import UgplError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name for a file or folder, which becomes `path` when the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(mkdtemp(prefix=".partial-", dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        # A file name that is not UTF-8 shows as its bytes.
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def require_absent(*paths: Path) -> None:
    if taken := [path for path in paths if path.exists()]:
        raise UgplError(f"{taken[0]} exists already. Choose another name, or remove it.")
