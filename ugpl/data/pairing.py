"""A mask, a flow file or a map belongs to its frame by name or number, and never by its order."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.conventions import NO_CONVENTIONS, Conventions
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.names import IMAGE_SUFFIXES, folded
from ugpl.errors import UgplError

PADDED = 3  # digits: a number this wide counts frames, not objects or versions
MOST_OBJECTS = 9


def digit_runs(path: Path, clip: Clip) -> list[str]:
    """Return the numbers in a file's name, after the clip's own name."""
    stem, prefix = folded(path.stem), folded(clip.own_name or clip.name)
    rest = stem.removeprefix(prefix)
    cuts_a_number = prefix[-1:].isdecimal() and rest[:1].isdecimal()
    return (not cuts_a_number and re.findall(r"\d+", rest)) or re.findall(r"\d+", stem)


def numbers(paths: Sequence[Path], clip: Clip, which: int | None = None) -> list[int | None]:
    """Return each name's frame number, or None where the name leaves it in doubt.

    Of several numbers it is the one that differs between the names, unless that could count the
    objects of one frame, as in `00010_1`. Failing that, it is the last, if it is the widest.
    """
    rows = [digit_runs(path, clip) for path in paths]
    if which:
        return [int(row[which - 1]) if which <= len(row) else None for row in rows]
    if len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
        varying = [i for i, column in enumerate(zip(*rows, strict=True)) if len(set(column)) > 1]
        if len(varying) == 1:
            found = [int(row[varying[0]]) for row in rows]
            counts = max(found) <= min(len(found), MOST_OBJECTS) and len(found) != len(clip.files)
            if not counts or _is_widest(rows[0], varying[0]):
                return list(found)
    return [int(row[-1]) if len(row) == 1 or _is_widest(row, -1) else None for row in rows]


def _is_widest(row: list[str], place: int) -> bool:
    """Say whether it is padded, and no other padded number is wider. A date may be."""
    return bool(row) and len(row[place]) >= max([PADDED, *(len(x) for x in row if x[0] == "0")])


def positions(paths: Sequence[Path], clip: Clip, stated: Conventions) -> list[int | None]:
    """Return the position of each file's frame, or None for a file that matches no one frame."""
    found = numbers(paths, clip, stated.frame_number)
    if (numbering := stated.numbering) and not numbering.as_named and not clip.stills:
        places = [None if number is None else numbering.position(number) for number in found]
        return [None if x is None or x < 0 or 0 < len(clip.files) <= x else x for x in places]
    if not clip.files:  # a video's frame numbers are its positions
        return found
    named = {folded(frame.stem): position for position, frame in enumerate(clip.files)}
    numbered: dict[int | None, int | None] = {}
    for position, number in enumerate([] if clip.stills else numbers(clip.files, clip)):
        if number is None and (row := digit_runs(clip.files[position], clip)):
            number = int(row[-1])  # frames have no objects to count
        numbered[number] = None if number is None or number in numbered else position
    return [named.get(folded(x.stem), numbered.get(n)) for x, n in zip(paths, found, strict=True)]


def pair(
    paths: Sequence[Path],
    clip: Clip,
    diagnostics: Diagnostics,
    stated: Conventions = NO_CONVENTIONS,
) -> tuple[dict[int, Path], list[Path]]:
    """Return the files by their frames' positions, and those that match no one frame."""
    paired: dict[int, Path] = {}
    strays = []
    for path, position in zip(paths, positions(paths, clip, stated), strict=True):
        if position is None:
            strays.append(path)
        elif (other := paired.setdefault(position, path)) != path:
            diagnostics.problems.append(
                f"{other} and {path.name} belong to the same frame. Keep one."
                + _which_number(path, clip, stated, least=1)
            )
    return dict(sorted(paired.items())), strays


def pair_all(
    paths: Sequence[Path],
    clip: Clip,
    diagnostics: Diagnostics,
    stated: Conventions = NO_CONVENTIONS,
) -> dict[int, Path]:
    paired, strays = pair(paths, clip, diagnostics, stated)
    rule = "after its frame" if clip.files else "by its frame's number alone, from 0"
    diagnostics.problems += [
        f"{path} matches no one frame. Name it {rule}.{_which_number(path, clip, stated)}"
        for path in strays
    ]
    return paired


def _which_number(path: Path, clip: Clip, stated: Conventions, least: int = 2) -> str:
    """Return the question for a name with at least this many numbers. Its answer merges objects."""
    row = digit_runs(path, clip)
    if stated.frame_number or not least <= len(row) <= 4:
        return ""
    answers = {
        f"number {place} in the name ({digits}) is the frame's": str(place)
        for place, digits in enumerate(row, 1)
    }
    return stated.question("frame_number", answers)


def folders_of(root: Path, clips: Iterable[Clip]) -> dict[str, Path]:
    """Return each clip's folder, if it has one: `<dataset>/<name>`,
    `<dataset>-<name>` or `<name>`.
    """
    names.require_folder(root)
    listed = {root: _by_name(root)}
    found = {}
    for clip in clips:
        own = clip.own_name or clip.name
        places = [(root, f"{clip.dataset}-{own}")]
        if nested := listed[root].get(folded(clip.dataset)):
            if nested not in listed:
                listed[nested] = _by_name(nested)
            places.insert(0, (nested, own))
        if not clip.own_name:  # or that folder could be either dataset's
            places += [(root, own), (root, clip.source.name)]
        for parent, name in places:
            if folder := listed[parent].get(folded(name)):
                found[clip.name] = folder
                break
    return found


def with_flow(clips: list[Clip], root: Path | None, diagnostics: Diagnostics) -> list[Clip]:
    """Return the clips with the flow in `root/<name>/`, and no other."""
    flows = {}
    folders = folders_of(root, clips) if root else {}
    for clip in clips:
        if folder := folders.get(clip.name):
            # A tool may save both. The vectors say more than their picture.
            files = names.files(folder, {".flo"}) or names.files(folder, IMAGE_SUFFIXES)
            flows[clip.name] = pair_all(files, clip, diagnostics)
    return [replace(clip, flow=flows.get(clip.name, {})) for clip in clips]


def _by_name(root: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in names.folders(root):
        if (other := found.setdefault(folded(folder.name), folder)) != folder:
            raise UgplError(f"{root} has both {other.name} and {folder.name}. Keep one.")
    return found
