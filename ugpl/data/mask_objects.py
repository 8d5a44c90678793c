"""One mask may show several objects, each in a colour, a grey or a palette index of its own."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ugpl.data.mask_encodings import LARGEST_INDEX
from ugpl.data.mask_shapes import NOISE, colours_of, spread

MOST_OBJECTS = 255  # as a palette has room for
LEAST_AREA = 64  # pixels: a smaller patch beside an object is taken for a fault of JPEG
Colour = tuple[int, ...]


class Part(NamedTuple):
    """A part is one object of one mask. It has a name, or else what it is painted in."""

    values: np.ndarray
    name: str = ""
    number: int | None = None  # its palette index or its grey
    colour: Colour | None = None


def parts_of(image: Image.Image, values: np.ndarray) -> list[Part]:
    """Divide a mask's decoded `values` by the picture's flat colours. A soft edge is no object."""
    if not (core := values > 255 - NOISE).any():
        return [Part(values)] * bool(values.max() > 128)
    if image.mode == "F":
        return [Part(values)]
    has_numbers = image.mode in ("P", "L") or image.mode.startswith("I")
    numbers = np.asarray(image if has_numbers else image.convert("L"))
    colours = np.asarray(image.convert("RGB"))
    if len(colours_of(image, 2)) in (1, 2):
        regions = [core]
    elif image.mode.startswith("I") or colours[core].max() <= LARGEST_INDEX:
        regions = [core & (numbers == x) for x in np.unique(numbers[core])[: MOST_OBJECTS + 1]]
    else:
        rings = image.format in ("JPEG", "MPO", "AVIF", "WEBP")
        regions = _flat_regions(cv2.medianBlur(colours, 5) if rings else colours, core, rings)
    parts = []
    for region, own in zip(regions, divided(values, regions), strict=True):
        colour = tuple(np.median(colours[region], 0).astype(int).tolist())
        number = int(np.median(numbers[region])) if has_numbers or np.ptp(colour) == 0 else None
        parts.append(Part(own, "", number, colour))
    return parts


def divided(values: np.ndarray, regions: list[np.ndarray]) -> list[np.ndarray]:
    """Give each pixel of `values` to the nearest of the regions, of which one has some."""
    if len(regions) == 1:
        return [values]
    owners = np.zeros(values.shape, np.int32)
    for number, region in enumerate(regions, 1):
        owners[region] = number
    if values[owners == 0].any():
        free = (owners == 0).view(np.uint8)
        _, nearest = cv2.distanceTransformWithLabels(free, cv2.DIST_L2, 3, labelType=1)
        owners = owners[owners > 0][nearest - 1]  # each pixel of a region is numbered, row by row
    return [values * (owners == number) for number in range(1, len(regions) + 1)]


def is_alike(one: Colour, other: Colour) -> bool:
    """Say whether two colours differ by no more than JPEG or an editor would change one."""
    return max(*one, *other) > LARGEST_INDEX and np.abs(np.subtract(one, other)).max() < NOISE / 2


def _flat_regions(colours: np.ndarray, core: np.ndarray, rings: bool) -> list[np.ndarray]:
    """Take the commonest colour in turn. One that only lines those before it is their edge."""
    flat, slack = spread(colours).max(2) <= (10 if rings else 4), NOISE if rings else NOISE / 2
    regions: list[np.ndarray] = []
    left, near = core.copy(), np.zeros_like(core)
    while (seeds := left & (flat if (left & flat).any() else ~near)).any():
        packed, counts = np.unique(colours[seeds] @ [2**16, 2**8, 1], return_counts=True)
        colour = np.array(list(int(packed[counts.argmax()]).to_bytes(3, "big")), float)
        region = left & (cv2.inRange(colours, colour - slack, colour + slack) > 0)
        left &= ~region
        is_area = 3 * (region & flat).sum() > region.sum() > LEAST_AREA
        if is_area or 2 * (region & near).sum() < region.sum():
            regions.append(region)
            near |= cv2.dilate(region.view(np.uint8), np.ones((9, 9), np.uint8)) > 0
        if len(regions) > LARGEST_INDEX and not (region & flat).any():
            return [core]
    inner = cv2.erode(core.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    is_photograph = 2 * (inner & flat).sum() < inner.sum()  # a cut-out
    return [core] if is_photograph else regions
