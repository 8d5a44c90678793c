"""Masks in any common encoding, as 8-bit grey with the objects white."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ugpl.data.images import open_image

LARGEST_INDEX = 32  # a mask no brighter than this numbers its objects
NOISE = 40  # how far JPEG's ringing strays from black or white


def read_mask(path: Path) -> np.ndarray:
    """All objects merged. Soft edges stay soft."""
    image = open_image(path)
    strength = _strength(image)
    if image.format == "JPEG":
        return _without_ringing(strength)
    counts = np.bincount(strength.ravel(), minlength=256)
    levels = np.flatnonzero(counts[1:]) + 1
    if len(levels) <= 1 or levels[-1] <= LARGEST_INDEX:
        return _white(strength > 0)
    # An object's level fills an area. A soft edge's level only lines one.
    flat = np.bincount(strength[_spread(strength) == 0], minlength=256)
    filled = [level for level in levels[:-1] if flat[level] > counts[level] / 4]
    if 2 * len(filled) >= len(levels) - 1:
        return _white(strength > 0)
    # Soft edges, then. Only objects that are clearly dimmer than white are brightened.
    large = [level for level in filled if flat[level] > counts[NOISE:].sum() / 50]
    dimmest = min((level for level in large if level > NOISE), default=levels[-1])
    if dimmest > 255 - NOISE:
        return strength
    nearby_object = np.maximum(cv2.dilate(strength, np.ones((7, 7), np.uint8)), dimmest)
    return np.rint(strength * (255 / nearby_object)).astype(np.uint8)


def _white(inside: np.ndarray) -> np.ndarray:
    return inside.astype(np.uint8) * 255


def _strength(image: Image.Image) -> np.ndarray:
    """How far each pixel is from the background, in uint8."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image).clip(0).astype(np.float64)
        peak = values.max()
        scale = 255 / peak if peak > 255 or 0 < peak <= 1 else 1  # indices stay as they are
        return np.ceil(values * scale).clip(0, 255).astype(np.uint8)
    if image.mode in ("1", "L") and not image.has_transparency_data:
        return np.asarray(image.convert("L"))
    red, green, blue, alpha = (np.asarray(band) for band in image.convert("RGBA").split())
    brightest = np.maximum(np.maximum(red, green), blue)
    darkest = np.minimum(np.minimum(red, green), blue)
    if alpha.min() < 255 and not _drawn_on_black(brightest[alpha > 0]):
        return alpha
    if image.mode == "P" and brightest.max() == 0:  # indices with a palette that is all black
        indices = np.asarray(image)
        return indices if indices.min() < indices.max() else brightest
    # Colours on white, as in FBMS. White among colours on black is one more object.
    coloured = bool((brightest - darkest > 2 * NOISE).any())
    if coloured and (darkest > 255 - NOISE).sum() > (brightest < NOISE).sum():
        return 255 - darkest
    return np.where(alpha > 0, brightest, 0).astype(np.uint8)


def _drawn_on_black(visible: np.ndarray) -> bool:
    """Whether the visible pixels are a mask of their own, not one paint or a cut-out photograph."""
    counts = np.bincount(visible, minlength=256)
    return bool(0 < counts[0] < visible.size and counts[0] + counts[1:].max() > 0.9 * visible.size)


def _spread(strength: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(strength, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def _without_ringing(strength: np.ndarray) -> np.ndarray:
    """Cut a lossy mask at half of its dimmest object, which leaves no halo and no holes."""
    flat = strength[(_spread(strength) <= 4) & (strength > NOISE)]
    level = np.percentile(flat, 2) if flat.size else max(int(strength.max()), 2 * NOISE)
    return _white(strength > level / 2)
