"""This module finds the drawing tools' files among the masks, and gives each drawing its frame."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ugpl.data import names, pairing
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.drawings import Drawing, read_drawings
from ugpl.data.images import open_image
from ugpl.data.mask_encodings import InDoubt, decode
from ugpl.data.names import folded
from ugpl.errors import UgplError

# What CVAT's and Roboflow's archives unpack to.
EXPORTED = {"annotations", "images", "train", "valid", "test"}


class Drawn(NamedTuple):
    files: list[Path]
    drawings: list[Drawing]


def drawn_in(folder: Path, diagnostics: Diagnostics, inner: Iterable[Path] | None = None) -> Drawn:
    """Read the files in a folder, and in the folders of an archive that was unpacked there."""
    found = Drawn([], [])
    pictures = {folded(path.stem): path for path in names.files(folder)}
    inner = export_folders(folder) if inner is None else inner
    for path in (x for each in (folder, *inner) for x in names.files(each, {".json"})):
        if (picture := pictures.get(folded(path.stem))) and not is_frame(picture):
            continue  # its mask was exported beside it
        with diagnostics.collecting():
            if (drawings := read_drawings(path)) is not None:
                found.files.append(path)
                found.drawings.extend(drawings)
    return found


def export_folders(folder: Path) -> list[Path]:
    return [x for x in names.folders(folder) if folded(x.name) in EXPORTED]


def is_frame(picture: Path) -> bool:
    """The tools keep the frames that were drawn on beside their JSON. Those are no masks."""
    image = open_image(picture)
    try:
        decode(image, picture)
    except InDoubt:
        return True
    return False


def by_clip(drawings: list[Drawing], clips: list[Clip]) -> dict[str, list[Drawing]]:
    """Sort the drawings of files that lie outside the clips' folders."""
    named = {folded(x): clip for clip in clips for x in (clip.source.name, clip.name)}
    stems = cache(lambda n: {folded(x.stem) for x in clips[n].files})
    found: dict[str, list[Drawing]] = {}
    for drawing in drawings:
        hints = [*map(folded, (*drawing.frame.parts[-2::-1], drawing.path.stem))]
        stem = folded(drawing.frame.stem)
        fitting = [named[x] for x in hints if x in named][:1] or clips
        if fitting[1:]:
            fitting = [x for n, x in enumerate(clips) if stem in stems(n)] or [
                x for x in clips if stem.startswith(tuple(folded(x.name) + y for y in "_-"))
            ]
        if len(fitting) != 1:
            raise UgplError(
                f"{drawing.path} does not say which clip {drawing.frame} is of. "
                f"Move each clip's file into {drawing.path.parent / '<clip>'}."
            )
        found.setdefault(fitting[0].name, []).append(drawing)
    return found


def with_drawings(clip: Clip, drawings: list[Drawing], diagnostics: Diagnostics) -> Clip:
    """Add drawings to the clip's masks."""
    masks, stated = dict(clip.masks), clip.conventions
    frames = [x.named_as for x in drawings]
    for drawing, index in zip(drawings, pairing.positions(frames, clip, stated), strict=True):
        if index is None:
            diagnostics.problems.append(
                f"{drawing.path}: {drawing.frame} matches no one frame of {clip.name}. "
                "Draw on the frames that `ugpl frames` writes, and keep their names."
            )
        elif index in masks or clip.objects:
            other = masks.get(index) or next(iter(masks.values()))
            diagnostics.problems.append(
                f"{drawing.path} and {other.path} both have a mask for frame {index}, or one has "
                "a single object's. Keep one, and export without augmentation."
            )
        else:
            masks[index] = replace(drawing, conventions=stated)
    return replace(clip, masks=dict(sorted(masks.items())))


def with_drawings_beside(clip: Clip, diagnostics: Diagnostics) -> Clip:
    """labelme saves its files among the frames. They count if the clip has no other masks."""
    if clip.masks or not clip.files:
        return clip
    stems = {folded(frame.stem) for frame in clip.files}
    files = (x for x in names.files(clip.source, {".json"}) if folded(x.stem) in stems)
    return with_drawings(
        clip, [x for file in files for x in read_drawings(file) or ()], diagnostics
    )
