"""This module finds a clip's masks. Every file in a folder of masks is either used or refused."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ugpl.data import names, pairing
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.drawing_folders import by_clip, drawn_in, export_folders, is_frame, with_drawings
from ugpl.data.masks import Mask
from ugpl.data.names import IMAGE_SUFFIXES, UNREAD_SUFFIXES, VIDEO_SUFFIXES, folded
from ugpl.errors import UgplError, some
from ugpl.system.threads import prefetch

Files = Mapping[int, Path]  # by frame position


def with_masks(clips: list[Clip], root: Path, diagnostics: Diagnostics) -> list[Clip]:
    """Return the clips with the masks in `root/<name>/`, or in `root` itself under their frames'
    names.
    """
    folders = pairing.folders_of(root, clips)
    archive = [x for x in export_folders(root) if x not in folders.values()]
    drawn = drawn_in(root, diagnostics, archive)
    for folder in sorted(
        {*names.folders(root)} - {*folders.values(), *archive * bool(drawn.files)}
    ):
        diagnostics.problems.append(
            f"{folder} matches no clip. Name it after one of: {some(c.name for c in clips)}."
        )
    loose = _by_frame_name(_mask_files(root, diagnostics, drawn.files), clips, diagnostics)
    for name in loose.keys() & folders.keys():
        diagnostics.problems.append(
            f"{some(loose[name].values())}: masks of {name} outside its folder. "
            f"Move them into {folders[name]}."
        )
    drawings = by_clip(drawn.drawings, clips)
    masked = [
        with_masks_in(folders[clip.name], clip, diagnostics)
        if clip.name in folders
        else with_objects(clip, loose.get(clip.name, {}), {}, diagnostics)
        for clip in clips
    ]
    return [with_drawings(x, drawings.get(x.name, []), diagnostics) for x in masked]


def with_masks_in(folder: Path, clip: Clip, diagnostics: Diagnostics) -> Clip:
    """The folder's own files show all objects. Each folder inside it shows one."""
    drawn = drawn_in(folder, diagnostics)
    whole, objects = _objects_in(folder, clip, diagnostics, drawn.files)
    archive = export_folders(folder) * bool(drawn.files)
    for inner in (x for x in names.folders(folder) if x not in archive):
        if deeper := [x for x in names.folders(inner) if names.files(x)]:
            diagnostics.problems.append(
                f"{deeper[0]} lies too deep. Move its masks up into {inner}."
            )
        own, named = _objects_in(inner, clip, diagnostics)
        if own and whole and not inner.name.isdecimal():
            diagnostics.problems.append(
                f"{inner} lies beside loose masks, so it may be an object, a backup or a preview. "
                "Move it out, or move the loose masks into an object's folder of their own."
            )
        objects |= {inner.name: own} | {f"{inner.name}-{name}": x for name, x in named.items()}
    clip = with_objects(clip, whole, objects, diagnostics)
    return with_drawings(clip, drawn.drawings, diagnostics)


def with_objects(
    clip: Clip, whole: Files, objects: Mapping[str, Files], diagnostics: Diagnostics
) -> Clip:
    stated = clip.conventions
    if stated.blank == "undrawn":
        whole, objects = _drawn(whole, clip), {k: _drawn(x, clip) for k, x in objects.items()}
    objects = {name: files for name, files in objects.items() if files}
    for files in objects.values():
        diagnostics.problems += [
            f"{whole[index]} and {files[index]} belong to the same frame. Keep one."
            for index in sorted(whole.keys() & files.keys())
        ]

    def merged(parts: Mapping[str, Files]) -> dict[int, Mask]:
        found = sorted({index for files in parts.values() for index in files})
        each = ({name: x[i] for name, x in parts.items() if i in x} for i in found)
        masks = (Mask(tuple(x.values()), stated, tuple(filter(None, x))) for x in each)
        return dict(zip(found, masks, strict=True))

    together: dict[frozenset[int], dict[str, Files]] = defaultdict(dict)
    for name, files in objects.items():
        together[frozenset(files)][name] = files
    clip = replace(clip, masks=merged({"": whole, **objects}))
    if len(together) <= 1 or stated.missing_objects:
        return clip
    clip = replace(clip, objects=tuple(map(merged, together.values())))
    if whole:
        diagnostics.problems.append(unmergeable(clip, f"to go with {next(iter(whole.values()))}"))
    return clip


def unmergeable(clip: Clip, purpose: str) -> str:
    """Return the refusal of objects that were drawn on different frames."""
    index, other = next((i, x) for i in clip.masks for x in clip.objects if i not in x)
    answers = {"an object is out of view wherever it has no mask": "absent"}
    return (
        f"{clip.masks[index].path} is of a frame on which the object of "
        f"{next(iter(other.values())).path} has no mask, so the objects cannot be merged "
        f"{purpose}. Draw every object on the same frames."
        + clip.conventions.question("missing_objects", answers)
    )


def _objects_in(
    folder: Path, clip: Clip, diagnostics: Diagnostics, read: Sequence[Path] = ()
) -> tuple[Files, dict[str, Files]]:
    """Where the frame's number is stated, files whose names differ otherwise are objects."""
    files, stated = _mask_files(folder, diagnostics, read), clip.conventions
    groups: dict[str, list[Path]] = defaultdict(list)
    if stated.spare_masks:
        matched, spare = pairing.pair(files, clip, diagnostics, stated)
        diagnostics.notes += [f"Passed over, as masks without a frame: {some(spare)}."] * bool(
            spare
        )
        groups[""] = files = list(matched.values())
    else:
        for path in files:
            groups[_without_frame_number(path, clip) if stated.frame_number else ""].append(path)
    paired: dict[str, Files] = {
        k: pairing.pair_all(x, clip, diagnostics, stated) for k, x in groups.items()
    }
    if not (stated.frame_number or stated.missing_objects or stated.published):
        _require_one_wording(files, clip, diagnostics)
    if len(paired) == 1:
        return paired.popitem()[1], {}
    words = ["-".join(re.findall(r"[^\W_]+", key)) for key in paired]
    named = words if all(words) and len({*words}) == len(words) else paired
    return {}, dict(zip(named, paired.values(), strict=True))


def _require_one_wording(files: list[Path], clip: Clip, diagnostics: Diagnostics) -> None:
    """Beside `00010_cat`, `00020_ball` may show the ball alone."""
    frames = {folded(frame.stem) for frame in clip.files}
    wordings = {
        re.sub(r"[\W\d_]", "", folded(x.stem)): x for x in files if folded(x.stem) not in frames
    }
    if len(worded := [path for words, path in wordings.items() if words]) > 1:
        stated = clip.conventions
        diagnostics.problems.append(
            f"{worded[0]} and {worded[1].name} are worded differently, so each may show one object "
            "alone. Name all masks alike, or give each object a folder of its own."
            + stated.question("frame_number", {"the words name objects": "1"})
            + stated.question("missing_objects", {"each mask shows all that is in view": "absent"})
        )


def _without_frame_number(path: Path, clip: Clip) -> str:
    numbers = pairing.digit_runs(path, clip)
    others = [x for place, x in enumerate(numbers, 1) if place != clip.conventions.frame_number]
    return " ".join([re.sub(r"\d+", "#", folded(path.stem)), *others])


def _mask_files(folder: Path, diagnostics: Diagnostics, read: Sequence[Path]) -> list[Path]:
    """A frame's file in another format is a mask too, unless it was exported beside itself.

    Those that are `read` already are drawings.
    """
    found, drawings = names.pictures(folder, diagnostics), set(read)
    if frames := dict.fromkeys(x for x in found if read and is_frame(x)):
        diagnostics.notes.append(f"Passed over, as frames that were drawn on: {some(frames)}.")
        found = [x for x in found if x not in frames]
    exported = {folded(path.name).split(".")[0] for path in found}
    if others := [
        path
        for path in names.files(folder, None)
        if path.suffix.lower() not in IMAGE_SUFFIXES | UNREAD_SUFFIXES
        and path not in drawings
        and folded(path.name).split(".")[0] not in exported
        and (path.suffix.lower() in VIDEO_SUFFIXES or re.search(r"\d", path.stem))
    ]:
        diagnostics.problems.append(
            f"{some(others)}: among masks, but not pictures. Export each frame's mask as a PNG "
            "file, or move these out."
        )
    return found


def _by_frame_name(
    files: list[Path], clips: list[Clip], diagnostics: Diagnostics
) -> dict[str, Files]:
    frames: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for clip in clips if files else ():
        for position, frame in enumerate(clip.files):
            frames[folded(frame.stem)].append((clip.name, position))
    found: dict[str, dict[int, Path]] = defaultdict(dict)
    for stem, path in names.by_stem(files, diagnostics).items():
        if len(frames[stem]) == 1:
            name, position = frames[stem][0]
            found[name][position] = path
        else:
            diagnostics.problems.append(
                f"{path} lies outside the clips' folders, and its name is not one frame's alone. "
                f"Move it into {path.parent / '<clip>'}."
            )
    return dict(found)


def _drawn(files: Files, clip: Clip) -> Files:
    def is_drawn(path: Path) -> bool:
        with suppress(UgplError):  # the checks will name it
            return not Mask((path,), clip.conventions).is_empty()
        return True

    flags: Iterator[bool] = prefetch(is_drawn, files.values())
    return {index: path for (index, path), drawn in zip(files.items(), flags, strict=True) if drawn}
