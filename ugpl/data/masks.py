"""A mask is one frame's file, or a file for each of its objects."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from PIL import Image

from ugpl.data.conventions import NO_CONVENTIONS, Conventions, Foreground
from ugpl.data.images import open_image, size_of
from ugpl.data.mask_encodings import Decoded, InDoubt, Remark, decode, strength_of
from ugpl.errors import UgplError

REMEDY = "Save it with the object white and the background black."
WHITE_PAINT = Foreground("above", ("250",))


@dataclass(frozen=True, slots=True)
class Mask:
    files: tuple[Path, ...]  # one, or one for each object
    conventions: Conventions = NO_CONVENTIONS

    @property
    def path(self) -> Path:
        return self.files[0]

    def read(self) -> np.ndarray:
        """Return 8-bit grey, with all objects white. Soft edges stay soft."""
        return self.decode().values

    def is_on_transparency(self) -> bool:
        return strength_of(open_image(self.path))[1] == "transparent"

    def decode(self) -> Decoded:
        parts = [decoded(open_image(path), path, self.conventions) for path in self.files]
        for path, part in zip(self.files, parts, strict=True):
            if size_of(part.values) != size_of(parts[0].values):
                raise UgplError(f"{path} and {self.path} differ in size. Save both at the frame's.")
        remarks = [part.remark for part in parts if part.remark is not Remark.EMPTY]
        merged = reduce(np.maximum, (part.values for part in parts))
        colours = frozenset() if parts[1:] else parts[0].colours
        return Decoded(merged, remarks[0] if remarks else Remark.EMPTY, colours)


def decoded(
    image: Image.Image, source: object, conventions: Conventions = NO_CONVENTIONS
) -> Decoded:
    try:
        return decode(image, source, conventions.object)
    except InDoubt as doubt:
        if conventions.published:  # DUTS has a few masks that were saved over their photographs
            return decode(image, source, WHITE_PAINT)
        question = conventions.question("object", doubt.answers)
        raise UgplError(f"{source} {doubt.cause}. {REMEDY}{question}") from None
