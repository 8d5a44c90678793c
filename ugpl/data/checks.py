"""All input is read through once, so that a bad file stops a job before its long work."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from ugpl.data import video
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.digests import content_digest
from ugpl.data.flow import read_flow
from ugpl.data.images import Size, read_picture, same_proportions, size_of, verified_size
from ugpl.data.painting import thumbnail, tinted
from ugpl.data.review import Sketch, review, review_numbering
from ugpl.data.stills import Still
from ugpl.errors import some
from ugpl.system.console import progress
from ugpl.system.threads import prefetch


@dataclass
class Inspection:
    clip: Clip  # with its length and digest
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    sizes: Counter[Size] = field(default_factory=Counter)
    sketches: dict[int, Sketch] = field(default_factory=dict)
    pictures: dict[int, bytes] = field(default_factory=dict)  # masks over their frames, in JPEG


def checked(clips: list[Clip], diagnostics: Diagnostics) -> list[Clip]:
    """Read the clips through, and return them with their lengths."""
    return [inspection.clip for inspection in inspect(clips, diagnostics)]


def inspect(clips: list[Clip], diagnostics: Diagnostics, pictures: int = 0) -> list[Inspection]:
    """Read the clips through, and keep this many pictures of each."""
    done = []
    with progress("check", len(clips)) as advance:
        for inspection in prefetch(partial(_inspect, pictures=pictures), clips):
            done.append(inspection)
            diagnostics.add(inspection.diagnostics)
            advance()
    return done


def masked_clips(clips: list[Clip], diagnostics: Diagnostics) -> list[Clip]:
    """Return the clips that have masks, and note those that have none."""
    if bare := some((clip.name for clip in clips if not clip.masks), 20):
        diagnostics.notes.append(f"Left out of training and labelling, with no masks: {bare}.")
    return [clip for clip in clips if clip.masks]


def as_clip(stills: list[Still]) -> Clip:
    """Return still images, in the form that the checks take."""
    masks = {index: mask for index, (_, mask) in enumerate(stills)}
    folder = stills[0][0].parent
    images = tuple(image for image, _ in stills)
    return Clip(folder.name, folder, images, masks, stills=True, conventions=masks[0].conventions)


def require_size(path: Path, found: Size, frame: Size, diagnostics: Diagnostics) -> bool:
    if found != frame:
        turned = " It may have been drawn before the frame was turned." * (found == frame[::-1])
        diagnostics.problems.append(
            f"{path} is {found[0]}x{found[1]}, but its frame is {frame[0]}x{frame[1]}.{turned} "
            "Save it at the frame's size."
        )
    return found == frame


def _inspect(clip: Clip, pictures: int) -> Inspection:
    seen = Inspection(clip)
    diagnostics, positions = seen.diagnostics, list(clip.masks)
    shown = {positions[round(x)] for x in np.linspace(0, len(positions) - 1, pictures) if positions}
    reached, whole = 0, False
    with diagnostics.collecting():
        for index, (size, frame) in enumerate(_frames(clip, diagnostics)):
            reached = index + 1
            seen.sizes.update([size] if size else [])
            _inspect_mask(seen, index, size, frame if index in shown else None)
        whole = True
    sound = whole and not diagnostics.problems
    seen.clip = replace(clip, length=reached, digest=content_digest(clip.footage) if sound else "")
    for index in (index for index in clip.masks if index >= reached):
        _inspect_mask(seen, index, None, None)
    for path in clip.flow.values():
        with diagnostics.collecting():
            read_flow(path, side=64)
    if whole:
        _check_numbering(seen.clip, diagnostics)
    diagnostics.problems += review(clip, seen.sketches)
    if len(seen.sizes) > 1 and not clip.stills:
        _check_sizes(seen)
    return seen


def _check_sizes(seen: Inspection) -> None:
    clip, sizes = seen.clip, list(seen.sizes)
    fact = f"The frames of {clip.source} differ in size: {some(f'{w}x{h}' for w, h in sizes)}."
    if clip.files and clip.masks and not all(same_proportions(x, sizes[0]) for x in sizes):
        seen.diagnostics.problems.append(
            f"{fact} Remove the stray pictures, or make several clips."
        )
    else:
        seen.diagnostics.notes.append(fact)


def _frames(clip: Clip, diagnostics: Diagnostics) -> Iterator[tuple[Size | None, Callable]]:
    """Yield each frame's size, unless it is damaged, and a function that gives its pixels."""
    for path in clip.files:
        size = None
        with diagnostics.collecting():
            size = verified_size(path)
        yield size, partial(read_picture, path)
    for frame in () if clip.files else video.decode(clip.source):
        yield frame.size, frame.pixels


def _inspect_mask(seen: Inspection, index: int, size: Size | None, frame: Callable | None) -> None:
    if not (mask := seen.clip.masks.get(index)):
        return
    with seen.diagnostics.collecting():
        decoded = mask.decode()
        values, seen.sketches[index] = decoded.values, Sketch.of(decoded)
        if size and require_size(mask.path, size_of(values), size, seen.diagnostics) and frame:
            seen.pictures[index] = thumbnail(tinted(frame(), values))


def _check_numbering(clip: Clip, diagnostics: Diagnostics) -> None:
    if not clip.length:
        diagnostics.problems.append(f"{clip.source} has no frames. Remove or replace it.")
        return
    misnumbered = review_numbering(clip)
    diagnostics.problems += misnumbered
    masks = [(index, mask.path) for index, mask in clip.masks.items() if not misnumbered]
    numbered = [*masks, *clip.flow.items()]
    diagnostics.problems += [
        f"{path} is for frame {index}, but the frames of {clip.source.name} are "
        f"0 to {clip.length - 1}. Number the files from 0."
        for index, path in numbered
        if index >= clip.length
    ]
    if clip.flow and (
        missing := [clip.frame_name(i) for i in range(clip.length - 1) if i not in clip.flow]
    ):
        diagnostics.problems.append(
            f"The flow of {clip.name} lacks {some(missing)}. Supply all but the last frame's."
        )
