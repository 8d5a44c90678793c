"""A mask is one frame's file, or a file for each of its objects."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from PIL import Image

from ugpl.data.conventions import NO_CONVENTIONS, Conventions, Foreground
from ugpl.data.images import open_image, size_of
from ugpl.data.mask_encodings import Decoded, InDoubt, Remark, decode, strength_of
from ugpl.data.mask_objects import Part, parts_of
from ugpl.errors import UgplError

REMEDY = "Save it with the object white and the background black."
WHITE_PAINT = Foreground("above", ("250",))


@dataclass(frozen=True, slots=True)
class Mask:
    files: tuple[Path, ...]  # one, or one for each object
    conventions: Conventions = NO_CONVENTIONS
    names: tuple[str, ...] = ()  # of each file's object, unless the file shows them all

    @property
    def path(self) -> Path:
        return self.files[0]

    @property
    def named_as(self) -> Path:
        """Return the name that says which frame it is of."""
        return self.path

    def read(self) -> np.ndarray:
        """Return 8-bit grey, with all objects white. Soft edges stay soft."""
        return self.decode().values

    def parts(self) -> list[Part]:
        """Return each object alone."""
        if self.names:
            each = (Mask((path,), self.conventions).read() for path in self.files)
            return [Part(x, name) for x, name in zip(each, self.names, strict=True)]
        image = open_image(self.path)
        return parts_of(image, decoded(image, self.path, self.conventions).values)

    def is_empty(self) -> bool:
        return bool(self.read().max() <= 128)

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
