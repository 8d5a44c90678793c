"""Training tools take masks as DAVIS's palettes, COCO's run lengths or YOLO's polygons."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from PIL import Image, PngImagePlugin
from pycocotools import mask as coco

from ugpl.rendering.subjects import Greys

# PASCAL VOC's and DAVIS's palette deals an index's bits out to red, green and blue, from the top.
PALETTE = [
    sum((index >> (3 * turn + channel) & 1) << (7 - turn) for turn in range(3))
    for index in range(256)
    for channel in range(3)
]


def numbered(names: Iterable[str]) -> dict[str, int]:
    """Number the objects from 1, unless their names are numbers of a palette already."""
    listed = list(dict.fromkeys(names))
    if {*listed} <= {*map(str, range(1, 255))}:
        return {name: int(name) for name in sorted(listed, key=int)}
    return {name: number for number, name in enumerate(listed, 1)}


def palette_picture(insides: Greys, numbers: Mapping[str, int]) -> tuple[Image.Image, dict]:
    """Return the picture, and the options that save each index's name with it."""
    image = Image.fromarray(sum(x * np.uint8(numbers[name]) for name, x in insides.items()))  # type: ignore[arg-type]
    image.putpalette(PALETTE)
    text = PngImagePlugin.PngInfo()
    for name in filter(None, insides):
        text.add_itxt(f"object {numbers[name]}", name.encode(errors="replace").decode())
    return image, {"pnginfo": text}


def run_lengths(inside: np.ndarray) -> dict:
    """Return an annotation's shape, in COCO's fields."""
    packed = coco.encode(np.asfortranarray(inside, np.uint8))
    area, box = int(coco.area(packed)), coco.toBbox(packed).tolist()
    outline = {"size": packed["size"], "counts": packed["counts"].decode()}
    return {"segmentation": outline, "area": area, "bbox": box, "iscrowd": 0}


def polygon(inside: np.ndarray) -> str:
    """Return one outline through the edge pixels' centres, in shares of the sides.

    YOLO has one polygon for an object, so its parts and holes are joined by lines of no width.
    """
    found = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    points, *others = sorted((x[:, 0] for x in found), key=len, reverse=True)
    for other in others:
        step = 1 + len(other) // 64
        distances = np.square(points[:, None] - other[None, ::step]).sum(2)
        here, there = divmod(int(distances.argmin()), distances.shape[1])
        loop = np.roll(other, -there * step, 0)
        points = np.concatenate([points[: here + 1], loop, loop[:1], points[here:]])
    shares = (np.resize(points, (max(len(points), 3), 2)) + 0.5) / inside.shape[::-1]
    return " ".join(f"{x:.6f}" for x in shares.ravel())
