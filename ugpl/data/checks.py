"""Reading all input through once, so that a bad file stops a job before its long work."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from ugpl.console import progress
from ugpl.data import video
from ugpl.data.clips import Clip
from ugpl.data.findings import Findings
from ugpl.data.flow import read_flow
from ugpl.data.images import Size, read_picture, size_of, verified_size
from ugpl.data.mask_encodings import Remark
from ugpl.data.masks import Mask, Remarks
from ugpl.data.painting import thumbnail, tinted
from ugpl.data.stills import Still
from ugpl.errors import some
from ugpl.threads import prefetch


@dataclass
class Inspection:
    clip: Clip  # with its length
    findings: Findings = field(default_factory=Findings)
    sizes: Counter[Size] = field(default_factory=Counter)
    remarks: dict[int, Remark] = field(default_factory=dict)
    pictures: dict[int, bytes] = field(default_factory=dict)  # masks over their frames, in JPEG


def checked(clips: list[Clip], findings: Findings) -> list[Clip]:
    """The clips, with their lengths."""
    return [inspection.clip for inspection in inspect(clips, findings)]


def inspect(clips: list[Clip], findings: Findings, pictures: int = 0) -> list[Inspection]:
    """With that many pictures of each clip."""
    done, remarks = [], Remarks()
    with progress("check", len(clips)) as advance:
        for inspection in prefetch(partial(_inspect, pictures=pictures), clips):
            done.append(inspection)
            findings.add(inspection.findings)
            for index, remark in inspection.remarks.items():
                remarks.add(inspection.clip.masks[index], remark)
            advance()
    remarks.report(findings)
    return done


def as_clip(stills: list[Still]) -> Clip:
    """Still images, in the form that the checks take."""
    masks = {index: Mask((mask,)) for index, (_, mask) in enumerate(stills)}
    folder = stills[0][0].parent
    return Clip(folder.name, folder, tuple(image for image, _ in stills), masks, stills=True)


def require_size(path: Path, found: Size, frame: Size, findings: Findings) -> bool:
    if found != frame:
        turned = " It may have been drawn before the frame was turned." * (found == frame[::-1])
        findings.problems.append(
            f"{path} is {found[0]}x{found[1]}, but its frame is {frame[0]}x{frame[1]}.{turned} "
            "Save it at the frame's size."
        )
    return found == frame


def _inspect(clip: Clip, pictures: int) -> Inspection:
    seen = Inspection(clip)
    findings, positions = seen.findings, list(clip.masks)
    shown = {positions[round(x)] for x in np.linspace(0, len(positions) - 1, pictures) if positions}
    reached, whole = 0, False
    with findings.collecting():
        for index, (size, frame) in enumerate(_frames(clip, findings)):
            reached = index + 1
            seen.sizes.update([size] if size else [])
            _inspect_mask(seen, index, size, frame if index in shown else None)
        whole = True
    seen.clip = replace(clip, length=reached)
    for index in (index for index in clip.masks if index >= reached):
        _inspect_mask(seen, index, None, None)
    for path in clip.flow.values():
        with findings.collecting():
            read_flow(path, side=64)
    if whole:
        _check_numbering(seen.clip, findings)
    if len(seen.sizes) > 1 and not clip.stills:
        listed = some(f"{width}x{height}" for width, height in seen.sizes)
        findings.notes.append(f"The frames of {clip.source} differ in size: {listed}.")
    return seen


def _frames(clip: Clip, findings: Findings) -> Iterator[tuple[Size | None, Callable]]:
    """Each frame's size, unless it is damaged, and a function that gives its pixels."""
    for path in clip.files:
        size = None
        with findings.collecting():
            size = verified_size(path)
        yield size, partial(read_picture, path)
    for frame in () if clip.files else video.decode(clip.source):
        yield video.upright_size(frame), partial(video.upright, frame)


def _inspect_mask(seen: Inspection, index: int, size: Size | None, frame: Callable | None) -> None:
    if not (mask := seen.clip.masks.get(index)):
        return
    with seen.findings.collecting():
        values, seen.remarks[index] = mask.decode()
        if size and require_size(mask.path, size_of(values), size, seen.findings) and frame:
            seen.pictures[index] = thumbnail(tinted(frame(), values))


def _check_numbering(clip: Clip, findings: Findings) -> None:
    if not clip.length:
        findings.problems.append(f"{clip.source} has no frames. Remove or replace it.")
        return
    numbered = [*((index, mask.path) for index, mask in clip.masks.items()), *clip.flow.items()]
    findings.problems += [
        f"{path} is for frame {index}, but the frames of {clip.source.name} are "
        f"0 to {clip.length - 1}. Number the files from 0."
        for index, path in numbered
        if index >= clip.length
    ]
    if not clip.files and next(iter(clip.masks), None) == 1:
        findings.notes.append(
            f"{clip.masks[1].path} is taken for the video's second frame: frames count from 0."
        )
    if clip.flow and (
        missing := [clip.frame_name(i) for i in range(clip.length - 1) if i not in clip.flow]
    ):
        findings.problems.append(
            f"The flow of {clip.name} lacks {some(missing)}. Supply all but the last frame's."
        )
