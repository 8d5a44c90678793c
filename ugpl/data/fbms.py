"""FBMS's `GroundTruth` folders hold other pictures beside the masks."""

import re
from dataclasses import replace
from pathlib import Path

from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.conventions import Foreground
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.masks import Mask
from ugpl.data.names import folded
from ugpl.data.pairing import pair_all

BACKGROUNDS = {".ppm": 0xFFFFFF, ".pgm": 0}  # of the newer sequences, and of the older
REGION = re.compile(r"Scale of region \d+:\s*(\d{1,8})\b")
ENTRY = re.compile(
    r"Frame number:\s*(\d{1,9})\s+File name:\s*(\S+)(?:\s+Input file name:\s*(\S+))?"
)


def with_fbms_masks(folder: Path, clip: Clip, diagnostics: Diagnostics) -> Clip:
    files = [path for path in names.files(folder) if "prob_gt" not in folded(path.stem)]
    files = [path for path in files if path.suffix.lower() == ".ppm"] or files
    text = "".join(path.read_text("latin-1") for path in names.files(folder, {".dat"}))
    regions = [int(value) for value in REGION.findall(text)]
    # An older mask's own number need not be its frame's, so the definition file decides.
    frames = {folded(frame.stem): position for position, frame in enumerate(clip.files)}
    stated = {
        folded(mask): frames.get(folded(Path(frame).stem), int(position))
        for position, mask, frame in ENTRY.findall(text)
    }
    paired = pair_all(
        [path for path in files if folded(path.name) not in stated],
        clip,
        diagnostics,
        clip.conventions,
    )
    paired |= {stated[folded(path.name)]: path for path in files if folded(path.name) in stated}

    def mask(path: Path) -> Mask:
        usual = BACKGROUNDS.get(path.suffix.lower())
        if usual is None or clip.conventions.object:
            return Mask((path,), clip.conventions)
        background = regions[0] if regions and usual not in regions else usual
        foreground = Foreground("not", (f"{background & 0xFFFFFF:06x}",))
        return Mask((path,), replace(clip.conventions, object=foreground))

    return replace(clip, masks={index: mask(path) for index, path in sorted(paired.items())})
