"""A frame's mask, and what is worth telling the user about a set of masks."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from ugpl.data.findings import Findings
from ugpl.data.images import open_image, size_of
from ugpl.data.mask_encodings import Decoded, Remark, decode
from ugpl.errors import UgplError, some

NOTES = {
    Remark.FULL: "have no background, so the whole frame is read as the object",
    Remark.GREYS: "have several flat greys, which are read as objects and merged",
    Remark.GRADED: "have many uneven greys, which are read as degrees of saliency and cut at 128",
    Remark.INVERTED: "are white along the whole border, and white is read as the object",
}


@dataclass(frozen=True, slots=True)
class Mask:
    files: tuple[Path, ...]  # one, or one for each object
    background: int | None = None  # as 0xRRGGBB, where the layout states it

    @property
    def path(self) -> Path:
        return self.files[0]

    def read(self) -> np.ndarray:
        """8-bit grey, with all objects white. Soft edges stay soft."""
        return self.decode().values

    def decode(self) -> Decoded:
        parts = [decode(open_image(path), path, self.background) for path in self.files]
        for path, part in zip(self.files, parts, strict=True):
            if size_of(part.values) != size_of(parts[0].values):
                raise UgplError(f"{path} and {self.path} differ in size. Save both at the frame's.")
        remarks = [part.remark for part in parts if part.remark is not Remark.EMPTY]
        merged = reduce(np.maximum, (part.values for part in parts))
        return Decoded(merged, remarks[0] if remarks else Remark.EMPTY)


def read_mask(path: Path) -> np.ndarray:
    return Mask((path,)).read()


class Remarks:
    """Masks that could be read in another way, gathered so that each kind is mentioned once."""

    def __init__(self) -> None:
        self.files: defaultdict[Remark, list[Path]] = defaultdict(list)

    def add(self, mask: Mask, remark: Remark) -> None:
        self.files[remark].append(mask.path)

    def report(self, findings: Findings) -> None:
        shapes = self.files.keys() - {Remark.EMPTY, Remark.FULL}
        if shapes == {Remark.INVERTED}:
            findings.problems.append(
                f"{some(self.files[Remark.INVERTED], 1)}: the masks look inverted, black on white. "
                "Save them with the object white and the background black."
            )
            return
        if shapes == {Remark.ON_WHITE} and (blank := self.files.get(Remark.FULL)):
            findings.problems.append(
                f"{some(blank)}: all white, among masks on white, so either empty or full. "
                "Save an empty mask as all black."
            )
            return
        for remark, note in NOTES.items():
            if files := self.files.get(remark):
                findings.notes.append(f"These masks {note}: {some(files, 2)}.")
