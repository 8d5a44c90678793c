"""File names as people type them: order, letter case, clutter and frame numbers."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from ugpl.errors import UgplError

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".gif"}
VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".ogv",
    ".ts", ".mts", ".m2ts", ".3gp", ".mxf",
}  # fmt: skip


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, or in how macOS stores accents."""
    return unicodedata.normalize("NFC", name).casefold()


def natural_order(path: Path) -> tuple[list[tuple[str, int]], str]:
    """Sorts 2.jpg before 10.jpg."""
    runs = re.findall(r"(\D*)(\d*)", folded(path.stem if path.is_file() else path.name))
    return [(text, int(digits or -1)) for text, digits in runs], path.name


def entries(folder: Path) -> list[Path]:
    """A folder's contents in natural order, without what operating systems leave there."""
    listed = (
        path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "@eaDir"))
    )
    return sorted(listed, key=natural_order)


def files(folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    return [
        path for path in entries(folder) if path.suffix.lower() in suffixes and not path.is_dir()
    ]


def child(folder: Path | None, *names: str) -> Path | None:
    """The entry that has one of the names, in any letter case."""
    if folder is None or not folder.is_dir():
        return None
    wanted = {folded(name) for name in names}
    found = [path for path in folder.iterdir() if folded(path.name) in wanted]
    if len(found) > 1:
        raise UgplError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def by_stem(paths: Iterable[Path]) -> dict[str, Path]:
    """Files under their folded names without the extension, which must differ."""
    found: dict[str, Path] = {}
    for path in paths:
        if (other := found.setdefault(folded(path.stem), path)) != path:
            raise UgplError(f"{other} and {path.name} have the same name. Keep one.")
    return found


def number(stem: str) -> int | None:
    """The last number in a name: 7 for `cam2_0007_mask`."""
    numbers = re.findall(r"\d+", stem)
    return int(numbers[-1]) if numbers else None


def pair(paths: Iterable[Path], frames: tuple[Path, ...]) -> dict[int, Path]:
    """Give each file the position of its frame, by name or else by number, never by its own order.

    Without `frames` the clip is a video, whose frame numbers are the positions.
    """
    named = {folded(frame.stem): position for position, frame in enumerate(frames)}
    numbered: dict[int | None, list[int]] = {}
    for position, frame in enumerate(frames):
        numbered.setdefault(number(frame.stem), []).append(position)

    def position_of(path: Path) -> int:
        if folded(path.stem) in named:
            return named[folded(path.stem)]
        own = number(path.stem)
        matches = [] if own is None else numbered.get(own, []) if frames else [own]
        if len(matches) != 1:
            rule = "after its frame" if frames else "by its frame's number, from 0"
            raise UgplError(f"{path} matches {len(matches) or 'no'} frames. Name it {rule}.")
        return matches[0]

    paired: dict[int, Path] = {}
    for path in paths:
        if (other := paired.setdefault(position_of(path), path)) != path:
            raise UgplError(f"{other} and {path.name} belong to the same frame. Keep one.")
    return dict(sorted(paired.items()))
