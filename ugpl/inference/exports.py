"""The ONNX files that prediction makes are kept in the user's cache, so that it starts at once."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from ugpl.data.digests import content_digest
from ugpl.system.console import say
from ugpl.system.files import replacing
from ugpl.system.host import has_vnni, installed

MOST_BYTES = 2e9  # beyond this, the files that were used longest ago are removed
OURS = re.compile(r"ugpl-[0-9a-f]{64}\.onnx")
ROOT = Path(__file__).parents[2]
# What an export depends on, beside its weights.
SOURCES = (
    "torch_ref/**/*.py",
    "weights_convert/*.py",
    "ugpl/inference/engine.py",
    "ugpl/inference/export.py",
    "ugpl/inference/onnx/*.py",
    "ugpl/models/*/spec.py",
    "ugpl/backends/*.py",
    "ugpl/config/*.py",
)


def key_of(weights: Path, *settings: object) -> str:
    code = sorted(path for pattern in SOURCES for path in ROOT.glob(pattern))
    tools = installed(("torch", "onnx", "onnxruntime")), has_vnni()
    return hashlib.sha256(
        repr((content_digest([weights, *code]), tools, settings)).encode()
    ).hexdigest()


def is_kept(key: str) -> bool:
    return _path(key).is_file()


@contextmanager
def kept(key: str, write: Callable[[Path], None]) -> Iterator[Path]:
    """Yield the file with this key, which `write` makes if there is none."""
    path = _path(key)
    if is_kept(key):
        with suppress(OSError):
            os.utime(path)
        yield path
        return
    say("Preparing the network for onnxruntime. That is done only once.")
    with TemporaryDirectory() as scratch:
        write(made := Path(scratch, "network.onnx"))
        try:
            with replacing(path) as temporary:
                temporary.write_bytes(made.read_bytes())
            _trim(path.parent)
        except OSError as error:
            say(f"It cannot be kept in {path.parent} ({error.strerror}). Set UGPL_CACHE.")
        yield made


def _path(key: str) -> Path:
    folder = Path(os.environ.get("UGPL_CACHE") or user_cache_path("ugpl")).expanduser()
    return folder / f"ugpl-{key}.onnx"


def _trim(folder: Path) -> None:
    ours = {x: x.stat() for x in folder.iterdir() if OURS.fullmatch(x.name)}
    newest = sorted(ours, key=lambda x: -ours[x].st_mtime)
    totals = accumulate(ours[x].st_size for x in newest)
    for path, total in list(zip(newest, totals, strict=True))[1:]:
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
