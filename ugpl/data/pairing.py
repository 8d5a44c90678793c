"""Which frame a mask, a flow file or a map belongs to: by name or number, never by its order."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.findings import Findings
from ugpl.data.masks import Mask
from ugpl.data.names import IMAGE_SUFFIXES, folded
from ugpl.errors import UgplError, some


def numbers(paths: Sequence[Path], clip: Clip) -> list[int | None]:
    """Each name's frame number: the one number that differs between the names, or else the last.

    There is none in `00010 (1)`, where a padded number comes before a shorter one.
    """
    prefix = folded(clip.own_name or clip.name)
    stems = [folded(path.stem) for path in paths]
    rows = [re.findall(r"\d+", stem) for stem in stems]
    if len({len(row) for row in rows}) == 1:
        varying = [column for column in zip(*rows, strict=True) if len(set(column)) > 1]
        if len(varying) == 1:
            return [int(digits) for digits in varying[0]]

    def last(stem: str, row: list[str]) -> int | None:
        earlier = re.findall(r"\d+", stem.removeprefix(prefix))[:-1]
        doubtful = any(x.startswith("0") and len(x) > max(len(row[-1]), 2) for x in earlier)
        return int(row[-1]) if row and not doubtful else None

    return list(map(last, stems, rows))


def pair(
    paths: Sequence[Path], clip: Clip, findings: Findings
) -> tuple[dict[int, Path], list[Path]]:
    """The files by their frames' positions, and those that match no one frame."""
    named = {folded(frame.stem): position for position, frame in enumerate(clip.files)}
    numbered: dict[int | None, list[int]] = {}
    for position, number in enumerate(numbers(clip.files, clip)):
        numbered.setdefault(number, []).append(position)
    paired: dict[int, Path] = {}
    strays = []
    for path, number in zip(paths, numbers(paths, clip), strict=True):
        if folded(path.stem) in named:
            matches = [named[folded(path.stem)]]
        elif number is None or clip.stills:
            matches = []
        else:  # a video's frame numbers are its positions
            matches = numbered.get(number, []) if clip.files else [number]
        if len(matches) != 1:
            strays.append(path)
        elif (other := paired.setdefault(matches[0], path)) != path:
            findings.problems.append(f"{other} and {path.name} belong to the same frame. Keep one.")
    return dict(sorted(paired.items())), strays


def pair_all(paths: Sequence[Path], clip: Clip, findings: Findings) -> dict[int, Path]:
    paired, strays = pair(paths, clip, findings)
    rule = "after its frame" if clip.files else "by its frame's number alone, from 0"
    findings.problems += [f"{path} matches no one frame. Name it {rule}." for path in strays]
    return paired


def masks_in(folder: Path, clip: Clip, findings: Findings, strict: bool = True) -> dict[int, Mask]:
    """The folder's own files or, without any, those of its numbered objects: `1/`, `2/`, ..."""
    objects = [x for x in names.folders(folder) if x.name.isdecimal()]
    found: dict[int, tuple[Path, ...]] = {}
    for each in [folder] if names.files(folder) or not objects else objects:
        files = names.pictures(each, findings)
        if strict:
            paired = pair_all(files, clip, findings)
        else:
            paired, strays = pair(files, clip, findings)
            findings.notes += [f"Passed over, as masks without a frame: {some(strays)}."] * bool(
                strays
            )
        for index, path in paired.items():
            found[index] = (*found.get(index, ()), path)
    return {index: Mask(found[index]) for index in sorted(found)}


def folders_of(root: Path, clips: Iterable[Clip]) -> dict[str, Path]:
    """Each clip's folder, if it has one: `<dataset>/<name>`, `<dataset>-<name>` or `<name>`."""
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


def with_masks(
    clips: list[Clip], root: Path, findings: Findings, strict: bool = True
) -> list[Clip]:
    """The clips with the masks in `root/<name>/`."""
    folders = folders_of(root, clips)
    for folder in sorted(set(names.folders(root)) - set(folders.values())):
        findings.problems.append(
            f"{folder} matches no clip. Name it after one of: {some(c.name for c in clips)}."
        )
    if loose := names.files(root):
        findings.notes.append(f"Passed over, as masks outside a clip's folder: {some(loose)}.")
    return [
        replace(clip, masks=masks_in(folders[clip.name], clip, findings, strict))
        if clip.name in folders
        else clip
        for clip in clips
    ]


def with_flow(clips: list[Clip], root: Path | None, findings: Findings) -> list[Clip]:
    """The clips with the flow in `root/<name>/`, and no other."""
    flows = {}
    folders = folders_of(root, clips) if root else {}
    for clip in clips:
        if folder := folders.get(clip.name):
            # A tool may save both. The vectors say more than their picture.
            files = names.files(folder, {".flo"}) or names.files(folder, IMAGE_SUFFIXES)
            flows[clip.name] = pair_all(files, clip, findings)
    return [replace(clip, flow=flows.get(clip.name, {})) for clip in clips]


def _by_name(root: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in names.folders(root):
        if (other := found.setdefault(folded(folder.name), folder)) != folder:
            raise UgplError(f"{root} has both {other.name} and {folder.name}. Keep one.")
    return found
