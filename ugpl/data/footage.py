"""This module finds which of a folder's entries are clips: videos, and folders of frames."""

import re
from pathlib import Path

from ugpl.data import names
from ugpl.data.clips import Clip, distinct
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.images import is_animated
from ugpl.data.names import MASK_FOLDERS, VIDEO_SUFFIXES, folded
from ugpl.errors import UgplError, some
from ugpl.formats import manifest

MOST_STRAYS = 2  # pictures without a number, such as a cover, that a folder of frames may hold


def is_video(path: Path) -> bool:
    suffix = path.suffix.lower()
    return not path.is_dir() and (
        suffix in VIDEO_SUFFIXES or (suffix == ".gif" and is_animated(path))
    )


def clip_at(path: Path, diagnostics: Diagnostics) -> Clip | None:
    if not path.is_dir():
        return Clip(path.stem, path) if is_video(path) else None
    pictures = _without_strays(names.pictures(path, diagnostics), diagnostics)
    frames = tuple(names.by_stem(pictures, diagnostics).values())
    return Clip(path.name, path, frames) if frames else None


def clips_in(folder: Path, diagnostics: Diagnostics) -> list[Clip]:
    entries = _inputs(folder) if folder.is_dir() else []
    if not any(clips := [clip_at(path, diagnostics) for path in entries]):
        raise UgplError(
            f"{folder} has no frames. Put a video file or a folder there for each clip."
        )
    return present(entries, clips, diagnostics)


def loose_footage(folder: Path, diagnostics: Diagnostics) -> list[Clip]:
    """Return the clips in a folder, or the folder's own frames, or both."""
    entries = _inputs(folder)
    if not any(map(is_video, entries)):
        inner = [x for x in entries if x.is_dir() and names.files(x)]
        may_be_clip = not inner or len(_numbered(names.files(folder))) >= 2
        if may_be_clip and (itself := clip_at(folder.resolve(), diagnostics)):
            others = [clip_at(x, diagnostics) for x in inner if folded(x.name) not in MASK_FOLDERS]
            return distinct([itself, *filter(None, others)])
    return clips_in(folder, diagnostics)


def present(entries: list[Path], clips: list[Clip | None], diagnostics: Diagnostics) -> list[Clip]:
    if others := [path.name for path, clip in zip(entries, clips, strict=True) if not clip]:
        diagnostics.notes.append(
            f"Passed over in {entries[0].parent}, as neither videos nor folders of frames: "
            f"{some(others)}."
        )
    return distinct([clip for clip in clips if clip])


def _inputs(folder: Path) -> list[Path]:
    """List a folder, without the maps that ugpl wrote beside their footage."""
    written = {name for name, entry in manifest.read(folder).items() if entry.kind != "frames"}
    return [path for path in names.entries(folder) if path.name not in written]


def _without_strays(pictures: list[Path], diagnostics: Diagnostics) -> list[Path]:
    """Among frames that are all numbered in one way, a cover or a thumbnail is no frame."""
    numbered = _numbered(pictures)
    if len(set(numbered)) != 1 or len(numbered) < 2:
        return pictures
    # `shot.png` may well come before `shot (1).png`.
    strays = [x for x in pictures if not numbered[0].startswith(_pattern(x))]
    if not 0 < len(strays) <= MOST_STRAYS:
        return pictures
    diagnostics.notes.append(
        f"Passed over, as not numbered like the frames beside it: {some(strays)}."
    )
    return [path for path in pictures if path not in strays]


def _numbered(pictures: list[Path]) -> list[str]:
    """Return the patterns of those that have a number in their name."""
    return [pattern for pattern in map(_pattern, pictures) if "/" in pattern]


def _pattern(path: Path) -> str:
    return re.sub(r"\d+", "/", folded(path.stem))
