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
from ugpl.data.digests import content_digest
from ugpl.data.findings import Findings
from ugpl.data.flow import read_flow
from ugpl.data.images import Size, read_picture, same_proportions, size_of, verified_size
from ugpl.data.painting import thumbnail, tinted
from ugpl.data.review import Sketch, review, review_numbering
from ugpl.data.stills import Still
from ugpl.errors import some
from ugpl.threads import prefetch


@dataclass
class Inspection:
    clip: Clip  # with its length and digest
    findings: Findings = field(default_factory=Findings)
    sizes: Counter[Size] = field(default_factory=Counter)
    sketches: dict[int, Sketch] = field(default_factory=dict)
    pictures: dict[int, bytes] = field(default_factory=dict)  # masks over their frames, in JPEG


def checked(clips: list[Clip], findings: Findings) -> list[Clip]:
    """The clips, with their lengths."""
    return [inspection.clip for inspection in inspect(clips, findings)]


def inspect(clips: list[Clip], findings: Findings, pictures: int = 0) -> list[Inspection]:
    """With that many pictures of each clip."""
    done = []
    with progress("check", len(clips)) as advance:
        for inspection in prefetch(partial(_inspect, pictures=pictures), clips):
            done.append(inspection)
            findings.add(inspection.findings)
            advance()
    return done


def as_clip(stills: list[Still]) -> Clip:
    """Still images, in the form that the checks take."""
    masks = {index: mask for index, (_, mask) in enumerate(stills)}
    folder = stills[0][0].parent
    images = tuple(image for image, _ in stills)
    return Clip(folder.name, folder, images, masks, stills=True, conventions=masks[0].conventions)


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
    sound = whole and not findings.problems
    seen.clip = replace(clip, length=reached, digest=content_digest(clip.footage) if sound else "")
    for index in (index for index in clip.masks if index >= reached):
        _inspect_mask(seen, index, None, None)
    for path in clip.flow.values():
        with findings.collecting():
            read_flow(path, side=64)
    if whole:
        _check_numbering(seen.clip, findings)
    findings.problems += review(clip, seen.sketches)
    if len(seen.sizes) > 1 and not clip.stills:
        _check_sizes(seen)
    return seen


def _check_sizes(seen: Inspection) -> None:
    clip, sizes = seen.clip, list(seen.sizes)
    fact = f"The frames of {clip.source} differ in size: {some(f'{w}x{h}' for w, h in sizes)}."
    if clip.files and clip.masks and not all(same_proportions(x, sizes[0]) for x in sizes):
        seen.findings.problems.append(f"{fact} Remove the stray pictures, or make several clips.")
    else:
        seen.findings.notes.append(fact)


def _frames(clip: Clip, findings: Findings) -> Iterator[tuple[Size | None, Callable]]:
    """Each frame's size, unless it is damaged, and a function that gives its pixels."""
    for path in clip.files:
        size = None
        with findings.collecting():
            size = verified_size(path)
        yield size, partial(read_picture, path)
    for frame in () if clip.files else video.decode(clip.source):
        yield frame.size, frame.pixels


def _inspect_mask(seen: Inspection, index: int, size: Size | None, frame: Callable | None) -> None:
    if not (mask := seen.clip.masks.get(index)):
        return
    with seen.findings.collecting():
        decoded = mask.decode()
        values, seen.sketches[index] = decoded.values, Sketch.of(decoded)
        if size and require_size(mask.path, size_of(values), size, seen.findings) and frame:
            seen.pictures[index] = thumbnail(tinted(frame(), values))


def _check_numbering(clip: Clip, findings: Findings) -> None:
    if not clip.length:
        findings.problems.append(f"{clip.source} has no frames. Remove or replace it.")
        return
    misnumbered = review_numbering(clip)
    findings.problems += misnumbered
    masks = [(index, mask.path) for index, mask in clip.masks.items() if not misnumbered]
    numbered = [*masks, *clip.flow.items()]
    findings.problems += [
        f"{path} is for frame {index}, but the frames of {clip.source.name} are "
        f"0 to {clip.length - 1}. Number the files from 0."
        for index, path in numbered
        if index >= clip.length
    ]
    if clip.flow and (
        missing := [clip.frame_name(i) for i in range(clip.length - 1) if i not in clip.flow]
    ):
        findings.problems.append(
            f"The flow of {clip.name} lacks {some(missing)}. Supply all but the last frame's."
        )
