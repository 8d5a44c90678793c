"""A clip's objects are known across its masks: by their names, their numbers or their colours."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

import cv2
import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.mask_encodings import Decoded
from ugpl.data.mask_objects import MOST_OBJECTS, Part, is_alike
from ugpl.data.masks import Mask
from ugpl.data.names import folded, natural_order
from ugpl.errors import UgplError, some
from ugpl.system.console import say
from ugpl.system.threads import prefetch

OBJECTS = "objects"  # the folder that has a folder of labels for each
UNNAMED = ""  # the only object of a clip, where nothing names it
LONGEST_NAME = 200  # bytes
UNSAFE = r"[/\\\x00-\x1f\ud800-\udfff]|^\.|%(?=[0-9A-Fa-f]{2})" + r'|[:*?"<>|]|[. ]$' * (
    os.name == "nt"
)


@dataclass(frozen=True)
class HeldMask(Mask):
    """This is one object's mask, compressed in memory."""

    content: bytes = field(default=b"", repr=False)
    digest: str = ""
    empty: bool = False

    @staticmethod
    def of(values: np.ndarray, path: Path = Path()) -> "HeldMask":
        content, empty = cv2.imencode(".png", values)[1].tobytes(), bool(values.max() <= 128)
        return HeldMask((path,), content=content, digest=pixel_digest(values), empty=empty)

    def decode(self) -> Decoded:
        return Decoded(np.asarray(cv2.imdecode(np.frombuffer(self.content, "u1"), 0)))

    def is_empty(self) -> bool:
        return self.empty


Objects = Mapping[str, Mapping[int, HeldMask]]  # each one's masks by position, under its name


def objects_of(clip: Clip) -> Objects:
    """An object with a folder has masks on its own frames. Any other mask shows all objects."""

    def held(mask: Mask) -> tuple[list[tuple[Part, HeldMask]], HeldMask]:
        parts = mask.parts()
        blank = np.zeros_like(parts[0].values if parts else mask.read())
        kept = [(x._replace(values=np.empty(0)), HeldMask.of(x.values, mask.path)) for x in parts]
        return kept, HeldMask.of(blank, mask.path)

    found = dict(zip(clip.masks, prefetch(held, clip.masks.values()), strict=True))
    if not (names := _names(clip, {i: [x for x, _ in parts] for i, (parts, _) in found.items()})):
        return {UNNAMED: {i: HeldMask.of(x.read(), x.path) for i, x in clip.masks.items()}}
    every = sorted({x for each in names.values() for x in each}, key=natural_order)
    if len(every) > MOST_OBJECTS:
        raise UgplError(f"{clip.name} has {len(every)} objects, over the limit of {MOST_OBJECTS}.")
    objects: dict[str, dict[int, HeldMask]] = {name: {} for name in every}
    for index, (parts, blank) in found.items():
        for name in names[index] if clip.objects else every:
            own = [mask for x, (_, mask) in zip(names[index], parts, strict=True) if x == name]
            if own[1:]:
                own = [HeldMask.of(np.maximum.reduce([x.read() for x in own]), own[0].path)]
            objects[name][index] = own[0] if own else blank
    return objects


def folder_of(name: str) -> str:
    """Return where an object's labels lie in their sequence's folder. Any name is one folder."""
    safe = re.sub(UNSAFE, lambda x: quote(x[0], "", errors="replace").replace(".", "%2E"), name)
    if len(content := os.fsencode(safe)) > LONGEST_NAME:
        start = content[: LONGEST_NAME // 2].decode(errors="ignore")
        safe = f"{start}-{hashlib.sha256(content).hexdigest()[:8]}"
    return f"{OBJECTS}/{safe}" if name else "."


def name_of(folder: Path) -> str:
    return unquote(folder.name)


def pixel_digest(picture: np.ndarray) -> str:
    return hashlib.sha256(b"%r %b" % (picture.shape, picture.tobytes())).hexdigest()[:16]


def _names(clip: Clip, parts: Mapping[int, list[Part]]) -> dict[int, list[str]] | None:
    """Name each part, or return None if the masks show one object that has no name."""
    every = [x for each in parts.values() for x in each]
    spelt = {folded(x.name): x.name for x in reversed(every) if x.name}
    painted = [x for x in every if not x.name]
    is_alone = all(len(each) <= 1 for each in parts.values())
    if len(spelt) <= 1 and is_alone and not (painted and clip.conventions.missing_objects):
        return {i: [*spelt.values()] * len(x) for i, x in parts.items()} if spelt else None
    known = {x.colour: str(x.number) for x in reversed(painted) if x.colour and x.number}

    def name(part: Part) -> str:
        if part.name or not part.colour:
            return spelt.get(folded(part.name), "255")
        if part.number and max(part.colour) < 32:
            return str(part.number)
        alike = (x for colour, x in known.items() if is_alike(colour, part.colour or ()))
        return known.setdefault(part.colour, next(alike, bytes(part.colour).hex()))

    names = {index: list(map(name, each)) for index, each in parts.items()}
    beside = {x for each in names.values() if len({*each}) > 1 for x in each} | {*spelt.values()}
    if len({x for each in names.values() for x in each}) == 1 and not spelt:
        return None
    for index, each in parts.items():
        is_white = len(each) == 1 and min(each[0].colour or (255,)) > 215
        if beside and (is_white or spelt) and {*names[index]} - beside:
            if any(x.names for x in clip.masks.values()):  # loose masks beside numbered folders
                say(f"{clip.masks[index].path} merges the objects, so they are labelled as one.")
                return None
            raise UgplError(
                f"{clip.masks[index].path} does not say which object is which. The other masks "
                f"have {some(sorted(beside), 6)}. Draw it as they are drawn."
            )
    return names
