"""These test whether a picture has a mask's form: flat areas, with narrow edges between them."""

import cv2
import numpy as np
from PIL import Image

NOISE = 40  # how far JPEG's ringing strays from black or white
FEW_COLOURS = 8  # too few for a photograph
PHOTOGRAPH_COLOURS = 24  # of 4,096: a mask's objects need fewer, even in JPEG
WIDEST_EDGE, NARROWEST_LIMIT = 1 / 16, 12  # of the longer side, and in pixels
STRAY_SHARE = 0.02  # of the picture, that may be neither background, object nor edge
DETAIL, LOSSY_DETAIL = 1.5, 4  # grey levels of fine detail, above which a pixel is textured
ROUGH_SHARE = 0.2  # of the objects' insides, that may be textured


def spread(picture: np.ndarray) -> np.ndarray:
    """Return the range of the levels around each pixel."""
    return cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _square(3))


def border_of(picture: np.ndarray) -> np.ndarray:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def colours_of(image: Image.Image, most: int) -> list:
    """Return the picture's colours, levels or indices, or none if it has more than this many."""
    countable = image.convert("I") if image.mode.startswith("I;") else image
    return [colour for _, colour in countable.getcolors(most) or ()]


def is_photograph(image: Image.Image, strength: np.ndarray, lossy: bool) -> bool:
    """Say whether the picture is a photograph, or has one under its paint or inside its outline."""
    if colours_of(image, FEW_COLOURS) and not lossy:
        return False
    counts, top = np.bincount(strength.ravel(), minlength=256), int(strength.max())
    between = (strength > NOISE) & (strength < top - NOISE)
    inside = cv2.erode((strength > NOISE).view(np.uint8), _square(7)) > 0
    if _has_many_colours(image, strength, inside):
        return True
    if not (between & inside).any() and between.mean() <= STRAY_SHARE:
        return False
    rounding = top / np.count_nonzero(counts) / 2  # of an edge that was drawn in few greys
    rough = between & (_fine_detail(strength) > max(LOSSY_DETAIL if lossy else DETAIL, rounding))
    if (rough & inside).sum() > max(ROUGH_SHARE * inside.sum(), 100):
        return True
    # A flat object is a spike in the histogram. A photograph's histogram is smooth.
    spikes = counts > np.convolve(counts, np.ones(17), "same") / (4 if lossy else 2)
    if not lossy:
        spikes &= np.bincount(strength[spread(strength) == 0], minlength=256) > counts / 2
    solid = ~between | (np.convolve(spikes, np.ones(9 if lossy else 1), "same") > 0)[strength]
    reach = _square(2 * max(round(WIDEST_EDGE * max(strength.shape)), NARROWEST_LIMIT) + 1)
    ground = cv2.erode((strength <= strength.min() + NOISE // 4).view(np.uint8), _square(3))
    objects = cv2.erode((solid & (strength > NOISE)).view(np.uint8), _square(3))
    # An edge has both beside it. Blurring may take one away, but leaves the edge smooth.
    sides = cv2.dilate(ground, reach) + cv2.dilate(objects, reach)
    return bool((~solid & (sides <= rough)).mean() > STRAY_SHARE)


def is_outline(band: np.ndarray, core: np.ndarray) -> bool:
    """Say whether `band` runs all around `core`, at about one width."""
    rim = (cv2.dilate(core.view(np.uint8), _square(3)) > 0) & ~core
    if band[rim].mean() < 0.9:
        return False
    distance = cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, 3)[band]
    return bool(np.percentile(distance, 95) <= 1.5 * band.sum() / rim.sum() + 1)


def _has_many_colours(image: Image.Image, strength: np.ndarray, inside: np.ndarray) -> bool:
    """Look for colours that change from pixel to pixel, away from any edge."""
    if Image.getmodebase(image.mode) == "L" or (spread(strength)[inside] == 0).sum() >= (
        inside.sum() / 2
    ):
        return False
    coarse = (np.asarray(image.convert("RGB"))[inside] >> 4) @ np.array([256, 16, 1])
    commonest = np.sort(np.bincount(coarse))[-PHOTOGRAPH_COLOURS:]
    return bool(commonest.sum() < 0.9 * len(coarse))


def _fine_detail(strength: np.ndarray) -> np.ndarray:
    """Return what is left when all that is smooth, as a blurred edge is, has been taken away."""
    detail = strength.astype(np.float32)
    for _ in range(2):
        detail -= cv2.blur(detail, (3, 3))
    return np.abs(detail)


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)
