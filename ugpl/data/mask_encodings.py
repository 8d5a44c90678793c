"""Masks in any common encoding become 8-bit grey, with the objects white.

A mask is a plain background (black, white or transparent) with flat objects on it, and at most a
soft edge between them. Any other picture is in doubt, unless the user has said how to read it.
"""

from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ugpl.data.conventions import Answers, Foreground
from ugpl.data.mask_shapes import NOISE, border_of, colours_of, is_outline, is_photograph, spread

LARGEST_INDEX = 32  # a mask no brighter than this numbers its objects
MANY_GREYS = 5
VOID, VOID_COLOUR = 255, (224, 224, 192)  # PASCAL VOC's index for pixels to ignore


class Remark(Enum):
    """A remark says how a mask was read, where the other masks of its clip
    could contradict that.
    """

    PLAIN = auto()
    EMPTY = auto()
    FULL = auto()
    INDICES = auto()
    FAINT = auto()  # indices without a 1, which alone could be a smudge
    GREYS = auto()  # flat greys, as objects
    GRADED = auto()  # flat greys, as degrees of saliency
    ON_WHITE = auto()
    VOID = auto()  # with pixels to ignore
    VOID_ALONE = auto()  # a palette whose only object has the void's index


class Decoded(NamedTuple):
    values: np.ndarray
    remark: Remark = Remark.PLAIN
    colours: frozenset = frozenset()  # the file's own, with the background's, if they are few


class InDoubt(Exception):
    def __init__(self, cause: str, answers: Answers) -> None:
        self.cause, self.answers = cause, answers  # the answers are values of `object`


def decode(image: Image.Image, source: object, stated: Foreground | None = None) -> Decoded:
    """Decode a mask, with all objects merged. `source` is the image's file, if it has one."""
    lossy = is_lossy(image, source)
    if stated and stated.rule not in ("white", "black"):
        values, remark = _as_stated(image, stated, lossy), Remark.PLAIN
    else:
        values, remark, _ = _by_sight(image, lossy, inverted=stated == Foreground("black"))
    if values.max() <= 128:
        return Decoded(values, Remark.VOID if remark is Remark.VOID else Remark.EMPTY)
    colours = frozenset((image.mode, x) for x in colours_of(image, LARGEST_INDEX))
    return Decoded(values, Remark.FULL if values.min() > 128 else remark, colours)


def is_lossy(image: Image.Image, source: object) -> bool:
    if image.format == "WEBP" and isinstance(source, Path):
        return b"VP8L" not in source.read_bytes()  # the name of the lossless chunk
    return image.format in ("JPEG", "MPO", "AVIF")


def strength_of(image: Image.Image) -> tuple[np.ndarray, str]:
    """Return how far each pixel is from the background, in uint8, and what that background is."""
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


def is_coloured(image: Image.Image, tolerance: int = 0) -> bool:
    if Image.getmodebase(image.mode) == "L":
        return False
    red, green, blue = cv2.split(np.asarray(image.convert("RGB")))
    return max(cv2.absdiff(red, green).max(), cv2.absdiff(green, blue).max()) > tolerance


def _as_stated(image: Image.Image, stated: Foreground, lossy: bool) -> np.ndarray:
    if stated.rule == "transparent":
        return 255 - np.asarray(image.convert("RGBA"))[..., 3]
    if stated.rule in ("grey", "above"):
        strength = strength_of(image)[0]
        return _white(strength > int(stated.values[0])) if stated.values else strength
    has_numbers = image.mode == "P" or image.mode.startswith(("I", "F"))
    numbers = np.asarray(image if has_numbers else image.convert("L"), np.int32)
    listed, slack = np.zeros(numbers.shape, bool), NOISE * lossy
    for value in stated.values:
        if len(value) == 6:
            colour = np.array(list(bytes.fromhex(value)), float)
            listed |= (
                cv2.inRange(np.asarray(image.convert("RGB")), colour - slack, colour + slack) > 0
            )
        else:
            listed |= np.abs(numbers - int(value)) <= slack
    return _white(listed if stated.rule == "only" else ~listed)


def _by_sight(image: Image.Image, lossy: bool, inverted: bool) -> Decoded:
    strength, ground = (_inverted(image), "black") if inverted else strength_of(image)
    remark = Remark.ON_WHITE if ground == "white" else None
    if ground != "transparent" and not inverted and (void := _void(image)) is not None:
        if strength[~void].any():
            strength, remark = np.where(void, 0, strength).astype(np.uint8), Remark.VOID
        else:
            remark = Remark.VOID_ALONE
    if ground == "transparent":
        lossy = False
    else:
        if image.mode != "F" and is_photograph(image, strength, lossy):
            answers = {"the object is painted in that colour": f"only {_paint(image)}"}
            matte = {} if is_coloured(image) else {"each grey is the object's share": "grey"}
            raise InDoubt("looks like a photograph or an overlay, not a mask", answers | matte)
        strength = _on_black(strength, image, lossy)
    found = Decoded(_without_ringing(strength)) if lossy else _merged(strength, image)
    return Decoded(found.values, remark or found.remark)


def _inverted(image: Image.Image) -> np.ndarray:
    strength, ground = strength_of(image)
    if ground != "black":  # dark paint on white or on transparency
        return strength
    return _white(strength == 0) if strength.max() <= LARGEST_INDEX else 255 - strength


def _void(image: Image.Image) -> np.ndarray | None:
    """Find VOC's last index or its colour, in a picture of a few flat colours."""
    if image.mode not in ("P", "RGB", "RGBA") or not (used := colours_of(image, LARGEST_INDEX)):
        return None
    if image.mode == "P" and {0, VOID} <= set(used) and is_coloured(image):
        return np.asarray(image) == VOID
    void = cv2.inRange(np.asarray(image.convert("RGB")), VOID_COLOUR, VOID_COLOUR) > 0  # type: ignore[call-overload]
    return void if void.any() else None


def _merged(strength: np.ndarray, image: Image.Image) -> Decoded:
    counts = np.bincount(strength.ravel(), minlength=256)
    levels = np.flatnonzero(counts[1:]) + 1
    if len(levels) and levels[-1] <= LARGEST_INDEX:
        return Decoded(_white(strength > 0), Remark.INDICES if levels[0] == 1 else Remark.FAINT)
    if len(levels) <= 1:
        return Decoded(_white(strength > 0))
    # An object's level fills an area. A soft edge's level only lines one.
    flat = np.bincount(strength[spread(strength) == 0], minlength=256)
    filled = [level for level in levels[:-1] if flat[level] > counts[level] / 4]
    if 2 * len(filled) >= len(levels) - 1:
        return _flat_objects(strength, levels, is_grey=not is_coloured(image))
    # Soft edges, then. Only objects that are clearly dimmer than white are brightened.
    large = [level for level in filled if flat[level] > counts[NOISE:].sum() / 50]
    dimmest = min((level for level in large if level > NOISE), default=levels[-1])
    if dimmest > 255 - NOISE:
        return Decoded(strength)
    nearby_object = np.maximum(cv2.dilate(strength, np.ones((7, 7), np.uint8)), dimmest)
    return Decoded(np.rint(strength * (255 / nearby_object)).astype(np.uint8))


def _flat_objects(strength: np.ndarray, levels: np.ndarray, is_grey: bool) -> Decoded:
    """Levels that number objects rise evenly. Those that count votes, as in PASCAL-S, do not."""
    rises, every_level = np.diff(levels, prepend=0), {"every level is an object": "above 0"}
    void = (
        {"white marks pixels to ignore": f"not 0 {VOID}"} if levels[-1] == VOID and is_grey else {}
    )
    votes = levels[-1] == 255 and np.ptp(rises) > 1 and levels[-2] > LARGEST_INDEX
    if is_grey and votes and len(levels) >= MANY_GREYS:
        return Decoded(strength, Remark.GRADED)
    if levels[0] <= NOISE < rises.max():
        raise InDoubt(
            f"has an area of level {levels[0]}, which looks like the background, beside "
            f"one of level {levels[-1]}",
            {"the faint area is background": f"above {NOISE}"} | void | every_level,
        )
    if is_grey and len(levels) == 2 and levels[0] <= 255 - NOISE:
        dim, bright = (strength == level for level in levels)
        if is_outline(dim, bright) or is_outline(bright, dim):
            raise InDoubt(
                "has one grey as a band around another, as a trimap or a border to ignore has",
                {f"level {x} alone is the object": f"only {x}" for x in levels} | every_level,
            )
    # The benchmarks' own code would cut these at 128, and lose the dimmer objects.
    across_half = is_grey and levels[0] <= 128 < levels[-1]
    return Decoded(_white(strength > 0), Remark.GREYS if across_half else Remark.PLAIN)


def _on_black(strength: np.ndarray, image: Image.Image, lossy: bool) -> np.ndarray:
    """Set the background to 0, where it was only nearly black or had a palette's first colour."""
    lowest, highest = int(strength.min()), int(strength.max())
    if lowest == 0:
        return strength
    has_first_colour = image.mode == "P" and np.asarray(image).min() == 0
    if highest - lowest < NOISE if lossy else _one_colour(image):
        blank = 1 < highest <= NOISE or (has_first_colour and is_coloured(image))
        return np.zeros_like(strength) if blank else strength
    if lowest <= NOISE < highest / 2:
        return np.where(strength > lowest, strength, 0).astype(np.uint8)
    if has_first_colour:
        return _white(np.asarray(image) > 0)
    if lowest > 255 - NOISE and not is_coloured(image):
        return strength
    border = border_of(np.asarray(image.convert("RGB")))
    raise InDoubt(
        "has no black or transparent background, so its object is in doubt",
        {"that colour is the background": f"not {_commonest(border)}"},
    )


def _one_colour(image: Image.Image) -> bool:
    pixels = np.asarray(image)
    return bool((pixels == pixels[0, 0]).all())


def _paint(image: Image.Image) -> str:
    """Guess the colour of paint on a photograph: the commonest flat one that is not dark."""
    pixels = np.asarray(image.convert("RGB"))
    flat = (spread(pixels).max(2) == 0) & (pixels.max(2) > NOISE)
    return _commonest(pixels[flat]) if flat.any() else "ffffff"


def _commonest(colours: np.ndarray) -> str:
    return f"{np.bincount(colours @ np.array([2**16, 2**8, 1])).argmax():06x}"


def _white(inside: np.ndarray) -> np.ndarray:
    return inside.astype(np.uint8) * 255


def _drawn_on_black(visible: np.ndarray) -> bool:
    """Say whether the visible pixels are a mask of their own, not one paint or a cut-out
    photograph.
    """
    counts = np.bincount(visible, minlength=256)
    return bool(0 < counts[0] < visible.size and counts[0] + counts[1:].max() > 0.9 * visible.size)


def _without_ringing(strength: np.ndarray) -> np.ndarray:
    """Cut a lossy mask at half of its dimmest object, which leaves no halo and no holes."""
    flat = strength[(spread(strength) <= 4) & (strength > NOISE)]
    level = np.percentile(flat, 2) if flat.size else max(int(strength.max()), 2 * NOISE)
    return _white(strength > level / 2)
