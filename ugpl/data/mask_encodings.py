"""Masks in any common encoding, as 8-bit grey with the objects white."""

from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ugpl.errors import UgplError

LARGEST_INDEX = 32  # a mask no brighter than this numbers its objects
NOISE = 40  # how far JPEG's ringing strays from black or white
MANY_GREYS = 5
PHOTOGRAPH_COLOURS = 24  # of 4,096: a mask's objects need fewer, even in JPEG
REMEDY = "Save it with the object white and the background black."


class Remark(Enum):
    PLAIN = auto()
    EMPTY = auto()
    FULL = auto()
    GREYS = auto()
    GRADED = auto()
    INVERTED = auto()
    ON_WHITE = auto()


class Decoded(NamedTuple):
    values: np.ndarray
    remark: Remark


def decode(image: Image.Image, source: object, background: int | None = None) -> Decoded:
    """All objects merged. A mask that leaves its background open to doubt is an error."""
    if background is not None:
        colour = tuple(background.to_bytes(4, "big")[1:])
        values = 255 - cv2.inRange(np.asarray(image.convert("RGB")), colour, colour)  # type: ignore[call-overload]
        return Decoded(values, _shape(values, may_be_inverted=False))
    strength, ground = _strength(image)
    by_alpha = ground == "transparent"
    lossy = _is_lossy(image, source) and not by_alpha
    if not by_alpha and _is_photograph(image, strength):
        raise UgplError(f"{source} looks like a photograph or an overlay, not a mask. {REMEDY}")
    if (cleared := strength if by_alpha else _on_black(strength, image, lossy)) is None:
        raise UgplError(
            f"{source} has no black or transparent background, so its object is in doubt. {REMEDY}"
        )
    if lossy:
        values, remark = _without_ringing(cleared), Remark.PLAIN
    else:
        values, remark = _merged(cleared, is_grey=image.mode == "L")
    if remark is Remark.PLAIN:
        remark = Remark.ON_WHITE if ground == "white" else _shape(values)
    return Decoded(values, remark)


def _merged(strength: np.ndarray, is_grey: bool) -> Decoded:
    counts = np.bincount(strength.ravel(), minlength=256)
    levels = np.flatnonzero(counts[1:]) + 1
    if len(levels) <= 1 or levels[-1] <= LARGEST_INDEX:
        return Decoded(_white(strength > 0), Remark.PLAIN)
    # An object's level fills an area. A soft edge's level only lines one.
    flat = np.bincount(strength[spread(strength) == 0], minlength=256)
    filled = [level for level in levels[:-1] if flat[level] > counts[level] / 4]
    if 2 * len(filled) >= len(levels) - 1:
        if is_grey and _graded(levels):
            return Decoded(strength, Remark.GRADED)
        # The benchmarks' own code would cut these at 128, and lose the dimmer objects.
        doubtful = is_grey and levels[0] <= 128 < levels[-1]
        return Decoded(_white(strength > 0), Remark.GREYS if doubtful else Remark.PLAIN)
    # Soft edges, then. Only objects that are clearly dimmer than white are brightened.
    large = [level for level in filled if flat[level] > counts[NOISE:].sum() / 50]
    dimmest = min((level for level in large if level > NOISE), default=levels[-1])
    if dimmest > 255 - NOISE:
        return Decoded(strength, Remark.PLAIN)
    nearby_object = np.maximum(cv2.dilate(strength, np.ones((7, 7), np.uint8)), dimmest)
    return Decoded(np.rint(strength * (255 / nearby_object)).astype(np.uint8), Remark.PLAIN)


def _graded(levels: np.ndarray) -> bool:
    """Greys that count viewers' votes, as in PASCAL-S. Those that number objects rise evenly."""
    rises = np.diff(levels, prepend=0)
    return bool(len(levels) >= MANY_GREYS and levels[-1] == 255 and np.ptp(rises) > 1)


def _shape(values: np.ndarray, may_be_inverted: bool = True) -> Remark:
    if values.max() <= 128:
        return Remark.EMPTY
    if values.min() > 128:
        return Remark.FULL
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    return Remark.INVERTED if may_be_inverted and (border > 128).mean() > 0.9 else Remark.PLAIN


def _is_lossy(image: Image.Image, source: object) -> bool:
    if image.format == "WEBP" and isinstance(source, Path):
        return b"VP8L" not in source.read_bytes()  # the name of the lossless chunk
    return image.format in ("JPEG", "MPO", "AVIF")


def _on_black(strength: np.ndarray, image: Image.Image, lossy: bool) -> np.ndarray | None:
    """With the background at 0, where it was only nearly black or had a palette's first colour."""
    lowest, highest = int(strength.min()), int(strength.max())
    uniform = highest - lowest < NOISE if lossy else _one_colour(image)
    if lowest == 0 or uniform:
        return strength
    if lowest <= NOISE < highest / 2:
        return np.where(strength > lowest, strength, 0).astype(np.uint8)
    if image.mode == "P" and (indices := np.asarray(image)).min() == 0:
        return _white(indices > 0)
    return strength if lowest > 255 - NOISE and not _is_coloured(image) else None


def _one_colour(image: Image.Image) -> bool:
    pixels = np.asarray(image)
    return bool((pixels == pixels[0, 0]).all())


def _is_coloured(image: Image.Image) -> bool:
    return bool(np.ptp(np.asarray(image.convert("RGB")), axis=2).any())


def _is_photograph(image: Image.Image, strength: np.ndarray) -> bool:
    """Many colours, which change from pixel to pixel away from any edge."""
    if Image.getmodebase(image.mode) == "L" or image.getcolors(PHOTOGRAPH_COLOURS):
        return False
    inside = cv2.erode(_white(strength > NOISE), np.ones((7, 7), np.uint8)) > 0
    if (spread(strength)[inside] == 0).sum() >= inside.sum() / 2:
        return False
    coarse = (np.asarray(image.convert("RGB"))[inside] >> 4) @ np.array([256, 16, 1])
    commonest = np.sort(np.bincount(coarse))[-PHOTOGRAPH_COLOURS:]
    return bool(commonest.sum() < 0.9 * len(coarse))


def _white(inside: np.ndarray) -> np.ndarray:
    return inside.astype(np.uint8) * 255


def _strength(image: Image.Image) -> tuple[np.ndarray, str]:
    """How far each pixel is from the background, in uint8, and what that background is."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float64), posinf=0).clip(0)
        peak = values.max()
        scale = 255 / peak if peak > 255 or 0 < peak <= 1 else 1  # indices stay as they are
        return np.ceil(values * scale).clip(0, 255).astype(np.uint8), "black"
    if image.mode in ("1", "L") and not image.has_transparency_data:
        return np.asarray(image.convert("L")), "black"
    red, green, blue, alpha = (np.asarray(band) for band in image.convert("RGBA").split())
    brightest = np.maximum(np.maximum(red, green), blue)
    darkest = np.minimum(np.minimum(red, green), blue)
    if alpha.min() < 255 and not _drawn_on_black(brightest[alpha > 0]):
        return alpha, "transparent"
    if image.mode == "P" and brightest.max() == 0:  # indices with a palette that is all black
        indices = np.asarray(image)
        return indices if indices.min() < indices.max() else brightest, "black"
    # Colours on white, as in FBMS. White among colours on black is one more object.
    coloured = bool((brightest - darkest > 2 * NOISE).any())
    if coloured and (darkest > 255 - NOISE).sum() > (brightest < NOISE).sum():
        return 255 - darkest, "white"
    return np.where(alpha > 0, brightest, 0).astype(np.uint8), "black"


def _drawn_on_black(visible: np.ndarray) -> bool:
    """Whether the visible pixels are a mask of their own, not one paint or a cut-out photograph."""
    counts = np.bincount(visible, minlength=256)
    return bool(0 < counts[0] < visible.size and counts[0] + counts[1:].max() > 0.9 * visible.size)


def spread(strength: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(strength, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def _without_ringing(strength: np.ndarray) -> np.ndarray:
    """Cut a lossy mask at half of its dimmest object, which leaves no halo and no holes."""
    flat = strength[(spread(strength) <= 4) & (strength > NOISE)]
    level = np.percentile(flat, 2) if flat.size else max(int(strength.max()), 2 * NOISE)
    return _white(strength > level / 2)
