"""A clip's masks are reviewed together, since that shows faults which no single file does.

Each fault is one that the data could also mean, so each refusal says how to state the meaning.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.conventions import Answers
from ugpl.data.mask_encodings import Decoded, Remark
from ugpl.data.mask_shapes import border_of
from ugpl.data.masks import REMEDY
from ugpl.data.pairing import numbers

# Shares of the border that are object. In DAVIS, ViSal and SegTrack-V2 it never passes 0.3.
MOSTLY, NEARLY_ALL, JUMP = 0.5, 0.9, 0.35
FEW = 3  # masks
ROUND_STEPS = (10, 30, 25, 5, 20, 15)


class Sketch(NamedTuple):
    """A sketch is what the review needs of one mask."""

    remark: Remark
    area: float  # the share of the picture that is object
    border: float  # the share of its border that is
    box: tuple[int, ...]  # around the object: left, top, width and height
    colours: frozenset

    @staticmethod
    def of(mask: Decoded) -> "Sketch":
        inside = mask.values > 128
        border = border_of(inside)
        area, box = np.count_nonzero(inside) / inside.size, cv2.boundingRect(inside.view(np.uint8))
        return Sketch(mask.remark, area, float(border.mean()), tuple(box), mask.colours)


Sketches = Mapping[int, Sketch]  # by frame position, in order


class Fault(NamedTuple):
    position: int
    cause: str
    setting: str
    answers: Answers


def review(clip: Clip, sketches: Sketches, scoring: bool = False, drawn: bool = True) -> list[str]:
    """Return the problems. Scoring counts full masks and empty sequences, and so takes them.

    Labels that a tool made are not `drawn`: they may lose the object, or be blank, at any frame.
    """
    stated = clip.conventions
    faults: list[Fault] = []
    if not stated.object:
        faults += _mixed_encodings(clip, sketches)
        faults += _inverted(clip, sketches, scoring, singly=drawn)
    if drawn and not (stated.blank or stated.published or clip.stills):
        faults += _undrawn(sketches, scoring)
    if drawn and not (stated.missing_objects or stated.published or clip.stills):
        faults += _objects_in_turn(clip, sketches)
    return [_in_words(clip, fault) for fault in faults[:1]]


def review_numbering(clip: Clip) -> list[str]:
    """Return the problems with the masks' numbers, in a clip whose length is known."""
    if clip.conventions.numbering or clip.stills or not clip.masks:
        return []
    return [_in_words(clip, fault) for fault in _misnumbered(clip)]


def _in_words(clip: Clip, fault: Fault) -> str:
    question = clip.conventions.question(fault.setting, fault.answers)
    return f"{clip.masks[fault.position].path}{fault.cause}{question}"


def _mixed_encodings(clip: Clip, sketches: Sketches) -> Iterator[Fault]:
    first = {sketch.remark: index for index, sketch in reversed(list(sketches.items()))}
    greys = {"they are objects": "above 0", "they are degrees of saliency": "grey"}
    if Remark.ON_WHITE in first and Remark.FULL in first:
        cause = ": all white, among masks on white, so either empty or full. Save it all black."
        yield Fault(first[Remark.FULL], cause, "object", {"white is the background": "not ffffff"})
    if Remark.VOID in first and Remark.VOID_ALONE in first:
        cause = " has only the index 255, which in the other masks marks pixels to ignore."
        yield Fault(first[Remark.VOID_ALONE], cause, "object", {"it does here too": "not 0 255"})
    if Remark.FAINT in first and Remark.PLAIN in first and not clip.stills:
        cause = f" is nearly black all over, unlike the other masks. {REMEDY}"
        answers = {"it is empty": "above 40", "its faint area is an object": "above 0"}
        yield Fault(first[Remark.FAINT], cause, "object", answers)
    # Sets of stills such as PASCAL-S are graded, but then so are their masks of two or three greys.
    if Remark.GRADED in first and (Remark.GREYS in first or not clip.stills):
        cause = f" has many flat greys, which may be objects or degrees of saliency. {REMEDY}"
        yield Fault(first[Remark.GRADED], cause, "object", greys)


def _inverted(clip: Clip, sketches: Sketches, scoring: bool, singly: bool) -> Iterator[Fault]:
    """An object may come to fill the picture, but not in most masks, nor from one to the next."""
    borders = {
        index: x.border
        for index, x in sketches.items()
        if x.area and not (scoring and x.remark is Remark.FULL)
        if not clip.masks[index].conventions.published and not clip.masks[index].conventions.object
    }
    covered = [index for index, share in borders.items() if share > MOSTLY]
    if 2 * len(covered) > len(borders):
        cause = ": the masks look inverted, since their object runs along most of the border."
        answers = {"the object is the dark side": "black", "they are right": "white"}
        if clip.masks[covered[0]].is_on_transparency():
            answers = {"the object is what was erased": "transparent", "they are right": "white"}
        yield Fault(covered[0], cause, "object", answers)
        return
    if clip.stills:
        odd = [index for index in covered if borders[index] > NEARLY_ALL]
    else:
        pairs = (sorted(pair, key=borders.__getitem__) for pair in pairwise(borders))
        odd = [b for a, b in pairs if borders[b] > max(MOSTLY, borders[a] + JUMP)]
    for index in odd if singly else ():
        look = "is white all over" if sketches[index].remark is Remark.FULL else "looks inverted"
        cause = f" {look}, unlike the other masks. {REMEDY}"
        yield Fault(index, cause, "object", {"it is right": "white"})


def _undrawn(sketches: Sketches, scoring: bool) -> Iterator[Fault]:
    """An object that leaves stays in view for a while first. A drawing on one frame does not."""
    blank = [index for index, x in sketches.items() if not x.area]
    areas = [x.area for x in sketches.values() if x.area]
    if len(blank) < FEW:
        return
    if not areas:
        doubtful = not scoring and blank[-1] - blank[0] < len(blank)
    else:
        runs = sum(drawn for drawn, _ in groupby(bool(x.area) for x in sketches.values()))
        usual = median(areas)
        # The masks whose object, at about its usual size, is not there one frame away.
        sudden = [
            drawn
            for (i, a), (j, b) in pairwise(sketches.items())
            for drawn, other in ((a, b), (b, a))
            if j == i + 1 and drawn.area >= usual / 2 and not other.area
        ]
        doubtful = (
            (runs >= FEW and len(areas) < 1.5 * runs)
            or (bool(sudden) and len(areas) < FEW * runs)
            or (any(not x.border for x in sudden) and len(blank) > FEW * len(areas))
        )
    if doubtful:
        cause = (
            f" is blank, as are {len(blank)} of the clip's {len(sketches)} masks. Some tools "
            "export a blank mask for each frame that nobody drew: remove those."
        )
        answers = {"nobody drew those frames": "undrawn", "they show no object": "empty"}
        yield Fault(blank[0], cause, "blank", answers)


def _objects_in_turn(clip: Clip, sketches: Sketches) -> Iterator[Fault]:
    """Masks that share only the background's colour, and lie apart, may each show one object."""
    for (i, a), (j, b) in pairwise((i, x) for i, x in sketches.items() if x.area):
        apart = any(
            first[axis] + first[axis + 2] <= second[axis]
            for first, second in ((a.box, b.box), (b.box, a.box))
            for axis in (0, 1)
        )
        shared = len(a.colours & b.colours)
        if apart and shared == 1 < min(len(a.colours), len(b.colours)):
            cause = (
                f" shows other objects than {clip.masks[i].path.name}, by their colours and "
                "places. Draw every object in every mask, or give each object a folder of its own."
            )
            answers = {"each mask shows all that is in view": "absent"}
            yield Fault(j, cause, "missing_objects", answers)


def _misnumbered(clip: Clip) -> Iterator[Fault]:
    positions, length = list(clip.masks), clip.length
    first, count, span = positions[0], len(positions), positions[-1] - positions[0] + 1
    as_named = {"the names are right": "as named"}
    in_a_row = span == count or (count >= FEW and span <= 1.5 * count)  # some may be skipped
    # In a folder of frames the names match, so it takes more to doubt them.
    short = count >= FEW and FEW * span <= length if clip.files else 1 < span < 0.9 * length - 1
    if first <= 1 and in_a_row and short:
        number = (
            numbers([x.named_as for x in clip.masks.values()], clip)[0] if clip.files else first
        )
        fitting = range(-(-length // span), (length - 1) // (span - 1) + 1)
        step = next((x for x in ROUND_STEPS if x in fitting), max(fitting.stop - 1, 1))
        cause = (
            f": the masks are on {span} frames in a row at the start of {length}. Frames that "
            "were picked out with ffmpeg are numbered anew: name each mask after its own frame."
        )
        picked = {f"they were picked {step} frames apart": f"from {number} every {step}"}
        if number is not None:
            yield Fault(first, cause, "numbering", picked | as_named)
    elif (
        not clip.files
        and first
        and (
            first == 1
            or positions[-1] == length
            or (count > 1 and all(x % 5 == 1 for x in positions))
        )
    ):
        cause = f": the masks seem to be numbered from 1, but the frames are 0 to {length - 1}."
        answers = {"the first frame is number 1": "from 1"}
        yield Fault(
            first, cause, "numbering", answers | (as_named if positions[-1] < length else {})
        )
