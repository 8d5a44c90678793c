"""Drawing tools save shapes in JSON: labelme a file for each frame, and COCO one for all."""

import base64
import io
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco

from ugpl.data.images import Size, require_pixels
from ugpl.data.mask_encodings import Decoded, Remark
from ugpl.data.mask_objects import Part
from ugpl.data.masks import Mask
from ugpl.errors import UgplError

ERASERS = ("_background_", "__ignore__")  # labelme's own labels
ROBOFLOW = re.compile(r"_([A-Za-z]{3,4})\.rf\.\w+\.\w+$")  # 00010_png.rf.<hash>.jpg
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, OSError)

Shape = tuple[str, Callable[[Size], np.ndarray]]  # its object's name, and what fills it


@dataclass(frozen=True)
class Drawing(Mask):
    """A drawing is one frame's shapes. A later shape lies over an earlier one."""

    frame: PurePosixPath = field(kw_only=True)  # the name of the picture that it was drawn on
    size: Size = (0, 0)
    shapes: tuple[Shape, ...] = ()

    @property
    def named_as(self) -> Path:
        return Path(self.frame.name)

    def parts(self) -> list[Part]:
        owners, names = self._owners()
        each = (Part(np.uint8(255) * (owners == n), x) for n, x in enumerate(names, 1))
        return [x for x in each if x.values.any()]

    def decode(self) -> Decoded:
        owners, names = self._owners()
        remark = Remark.PLAIN if owners.any() else Remark.EMPTY
        return Decoded(np.uint8(255) * (owners > 0), remark, frozenset(["", *names]))

    def is_on_transparency(self) -> bool:
        return False

    def _owners(self) -> tuple[np.ndarray, list[str]]:
        require_pixels(self.size, self.path)
        names = list(dict.fromkeys(name for name, _ in self.shapes if name not in ERASERS))
        with _reading(self.path):
            owners = np.zeros(self.size[::-1], np.int32)
            for name, fill in self.shapes:
                owners[fill(self.size) > 0] = 0 if name in ERASERS else names.index(name) + 1
        return owners, names


def read_drawings(path: Path) -> list[Drawing] | None:
    """Return the frames that have shapes, or None if the file is neither tool's."""
    with _reading(path):
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and "shapes" in content:
            return [x for x in [_labelme(path, content)] if x.shapes]
        if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
            return list(_coco(path, content))
    return None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (*MALFORMED, RecursionError, Image.DecompressionBombError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UgplError(
            f"{path} cannot be read as labelme's or COCO's JSON ({cause}). Export it again."
        ) from error


def _labelme(path: Path, content: dict) -> Drawing:
    size, shapes = (int(content["imageWidth"]), int(content["imageHeight"])), content["shapes"]
    names = _named([(x["label"], x.get("group_id")) for x in shapes])
    fills = (
        partial(_labelme_shape, x["points"], x.get("shape_type"), x.get("mask")) for x in shapes
    )
    frame = PurePosixPath(path.name)
    return Drawing((path,), frame=frame, size=size, shapes=tuple(zip(names, fills, strict=True)))


def _labelme_shape(points: list, kind: str | None, picture: str | None, size: Size) -> np.ndarray:
    corners = [tuple(x) for x in _within_reach(points, size).tolist()]
    draw = ImageDraw.Draw(canvas := Image.new("L", size))
    if kind in (None, "polygon", "oriented_rectangle"):
        draw.polygon(corners, 1, 1)
    elif kind == "rectangle":
        draw.rectangle([*np.min(corners, 0), *np.max(corners, 0)], 1, 1)
    elif kind == "circle":
        (x, y), radius = corners[0], math.dist(*corners)
        draw.ellipse([x - radius, y - radius, x + radius, y + radius], 1, 1)
    elif kind == "mask":
        with Image.open(io.BytesIO(base64.b64decode(picture or ""))) as image:
            canvas.paste(image.convert("L"), (int(corners[0][0]), int(corners[0][1])))
    else:
        raise ValueError(f"a {kind} encloses nothing: remove it, or draw a polygon")
    return np.asarray(canvas)


def _coco(path: Path, content: dict) -> Iterator[Drawing]:
    """Annotations of one category are one object, unless they have the numbers of tracks."""
    categories = {x["id"]: x["name"] for x in content.get("categories", ())}
    images, shapes = {x["id"]: x for x in content["images"]}, defaultdict(list)
    kinds = [
        (categories.get(x["category_id"], x["category_id"]), x.get("attributes", x).get("track_id"))
        for x in content["annotations"]
    ]
    tracks = Counter(name for name, _ in set(kinds))
    names = _named([(name, track if tracks[name] > 1 else None) for name, track in kinds])
    for name, annotation in zip(names, content["annotations"], strict=True):
        if not annotation.get("segmentation"):
            raise ValueError(f"annotation {annotation.get('id')} has a box, but no outline")
        shapes[annotation["image_id"]].append(
            (name, partial(_coco_shape, annotation["segmentation"]))
        )
    for key, own in shapes.items():
        image = images[key]
        name = ROBOFLOW.sub(r".\1", image.get("extra", {}).get("name") or image["file_name"])
        size = int(image["width"]), int(image["height"])
        frame = PurePosixPath(name.replace("\\", "/"))
        yield Drawing((path,), frame=frame, size=size, shapes=tuple(own))


def _coco_shape(outline: Any, size: Size) -> np.ndarray:
    width, height = size
    if isinstance(outline, list):
        polygons = [_within_reach(x, size).ravel().tolist() for x in outline if len(x) >= 6]
        return coco.decode(coco.merge(coco.frPyObjects(polygons, height, width)))
    if list(outline["size"]) != [height, width]:
        raise ValueError("some run lengths are for another size than their picture's")
    if isinstance(outline["counts"], list):
        if min(outline["counts"]) < 0 or sum(outline["counts"]) != width * height:
            raise ValueError("some run lengths do not fill their picture")
        outline = coco.frPyObjects(outline, height, width)
    if (filled := coco.decode(outline)).sum() != coco.area(outline):
        raise ValueError("some run lengths do not fill their picture")
    return filled


def _within_reach(points: list, size: Size) -> np.ndarray:
    if not (np.abs(corners := np.array(points, float).reshape(-1, 2)) <= 4 * max(size)).all():
        raise ValueError("a shape lies far outside its picture")
    return corners


def _named(kinds: list[tuple[object, object]]) -> list[str]:
    """Return a name for each label, with its group's or its track's number."""
    return [(str(x).strip() or "object") + f"-{n}" * (n is not None) for x, n in kinds]
