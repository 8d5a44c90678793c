"""This module takes file names as people type them, with their order, letter case and clutter."""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from ugpl.data.diagnostics import Diagnostics
from ugpl.errors import UgplError, some
from ugpl.formats.run_record import is_output

IMAGE_SUFFIXES = {
    ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".gif",
    ".ppm", ".pgm", ".pbm", ".pnm", ".tga",
}  # fmt: skip
# What phones, cameras and editors save, and ugpl cannot read.
UNREAD_SUFFIXES = {
    ".heic", ".heif", ".jxl", ".exr", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".psd",
    ".xcf", ".kra", ".svg", ".npy", ".npz",
}  # fmt: skip
CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")
VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".ogv",
    ".ts", ".mts", ".m2ts", ".3gp", ".mxf", ".3g2", ".asf", ".dv", ".vob", ".m2v", ".qt", ".y4m",
    ".h264", ".h265", ".hevc", ".apng",
}  # fmt: skip
# The folders of the known layouts, as `folded` gives their names.
FRAME_FOLDERS = {"videos", "jpegimages", "imgs", "images", "visal"}
MASK_FOLDERS = {
    "masks", "annotations", "groundtruth", "ground-truth", "gt", "gt_object_level",
    "ground_truth_mask",
}  # fmt: skip
FLOW_FOLDERS = {"flow", "raft_flow"}


def folded(name: str) -> str:
    """Return a key that ignores letter case, and how macOS stores accents."""
    return unicodedata.normalize("NFC", name).casefold()


def natural_order(name: str) -> tuple[list[tuple[str, int]], str]:
    """Return a key that sorts 2 before 10."""
    runs = re.findall(r"(\D*)(\d*)", folded(name))
    return [(text, int(digits or -1)) for text, digits in runs], name


def require_folder(path: Path) -> None:
    if not path.is_dir():
        raise UgplError(
            f"{path} {'is not a folder' if path.exists() else 'does not exist'}. Check the path."
        )


def entries(folder: Path) -> list[Path]:
    """List a folder's contents in natural order, without what operating systems leave there."""
    return _sorted(folder, lambda entry: True)


def folders(folder: Path) -> list[Path]:
    return _sorted(folder, os.DirEntry.is_dir)


def files(folder: Path, suffixes: Collection[str] | None = IMAGE_SUFFIXES) -> list[Path]:
    """List a folder's pictures, or with None every file."""

    def wanted(entry: os.DirEntry) -> bool:
        suffix = Path(entry.name).suffix.lower()
        return not entry.is_dir() and (suffixes is None or suffix in suffixes)

    return _sorted(folder, wanted)


def input_folders(folder: Path) -> list[Path]:
    """List the folders that ugpl did not write, so that an output does not hide
    the data's layout.
    """
    found = folders(folder)
    return [x for x in found if not _holds_only_output(x)] or found


def _holds_only_output(folder: Path, depth: int = 3) -> bool:
    if is_output(folder):
        return True
    with os.scandir(folder) as listing:
        first = next(listing, None)
        alone = first and first.is_dir() and not next(listing, None)
    return bool(depth and first and alone and _holds_only_output(Path(first), depth - 1))


def pictures(folder: Path, diagnostics: Diagnostics) -> list[Path]:
    """List the pictures.

    One that cannot be read is a problem, unless it was exported beside itself.
    """
    found = files(folder)
    stems = {folded(path.stem) for path in found}
    if unread := [x for x in files(folder, UNREAD_SUFFIXES) if folded(x.stem) not in stems]:
        diagnostics.problems.append(
            f"{some(unread)}: ugpl cannot read {unread[0].suffix} files. Export them as PNG."
        )
    return found


def unwrapped(folder: Path) -> Path:
    """Go past the folders that hold nothing but the next, as unpacking an archive leaves them."""
    for _ in range(3):
        inner = input_folders(folder)
        if (
            len(inner) != 1
            or not folders(inner[0])
            or files(folder, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
        ):
            break
        if folded(inner[0].name) in MASK_FOLDERS:
            break
        folder = inner[0]
    return folder


def _sorted(folder: Path, wanted: Callable[[os.DirEntry], bool]) -> list[Path]:
    with os.scandir(folder) as listing:
        keys = {
            x.name: natural_order(x.name if x.is_dir() else Path(x.name).stem)
            for x in listing
            if not x.name.startswith(CLUTTER) and wanted(x)
        }
    return [folder / name for name in sorted(keys, key=lambda name: (keys[name], name))]


def child(folder: Path | None, *names: str) -> Path | None:
    """Return the entry that has one of the names, in any letter case."""
    if folder is None or not folder.is_dir():
        return None
    wanted = {folded(name) for name in names}
    found = [path for path in folder.iterdir() if folded(path.name) in wanted]
    if len(found) > 1:
        raise UgplError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def first_child(folder: Path | None, *names: str) -> Path | None:
    """Return the entry with the earliest of the names that is there."""
    return next(filter(None, (child(folder, name) for name in names)), None)


def by_stem(paths: Iterable[Path], diagnostics: Diagnostics) -> dict[str, Path]:
    """Return files under their folded names without the extension, which must differ."""
    found: dict[str, Path] = {}
    for path in paths:
        if (other := found.setdefault(folded(path.stem), path)) != path:
            diagnostics.problems.append(f"{other} and {path.name} have the same name. Keep one.")
    return found


def pictures_by_stem(folder: Path, diagnostics: Diagnostics) -> dict[str, Path]:
    return by_stem(pictures(folder, diagnostics), diagnostics)
