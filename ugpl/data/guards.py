"""Output must not be written where it would later be read as part of a dataset."""

import os
from collections.abc import Sequence
from pathlib import Path

from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.names import FLOW_FOLDERS, FRAME_FOLDERS, MASK_FOLDERS, folded
from ugpl.errors import UgplError
from ugpl.formats import manifest


def require_outside_data(out: Path, clips: Sequence[Clip] = ()) -> None:
    """Refuse a place where the output would be read as part of a dataset."""
    place = out.resolve()
    files = {path for x in clips for mask in x.masks.values() for path in mask.files}
    files |= {path for x in clips for path in x.flow.values()}
    read = {folder.resolve() for folder in {path.parent for path in files}}
    for folder in (place, *place.parents, Path(os.path.normpath(out.absolute()))):
        if folder in read or _is_part_of_dataset(folder, place):
            raise UgplError(
                f"{out} is inside {folder}, where it would be read as data. "
                "Choose an --out beside the dataset."
            )


def _is_part_of_dataset(folder: Path, out: Path) -> bool:
    name = folded(folder.name)
    if name not in FRAME_FOLDERS | MASK_FOLDERS | FLOW_FOLDERS or not folder.parent.is_dir():
        return False
    beside = names.folders(folder.parent)
    if not any(folded(x.name) in FRAME_FOLDERS for x in (folder, *beside)):
        return False
    if name in MASK_FOLDERS:
        return _holds_masks(folder)
    return (name in FLOW_FOLDERS and folder == out) or any(map(_holds_masks, beside))


def _holds_masks(folder: Path) -> bool:
    """A folder called `masks` may also be where a user has ugpl's maps written."""
    is_named_so = folded(folder.name) in MASK_FOLDERS and folder.is_dir()
    return is_named_so and bool(
        {x.name for x in names.entries(folder)} - manifest.read(folder).keys()
    )
