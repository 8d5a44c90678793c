"""Pre-training reads still images with masks."""

from dataclasses import replace
from pathlib import Path

from ugpl.data import names
from ugpl.data.benchmarks import is_published_still
from ugpl.data.conventions import Conventions, ConventionsFile
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.masks import Mask
from ugpl.errors import UgplError, some

Still = tuple[Path, Mask]  # an image and its mask

IMAGE_FOLDERS = ("images", "DUTS-TR-Image", "DUTS-TE-Image")
STILL_MASK_FOLDERS = ("masks", "DUTS-TR-Mask", "DUTS-TE-Mask", "ground_truth_mask")


def holds_stills(root: Path) -> bool:
    images = names.child(names.unwrapped(root), *IMAGE_FOLDERS)
    return bool(images and names.files(images))


def find_stills(root: Path, diagnostics: Diagnostics) -> list[Still]:
    names.require_folder(root)
    images, masks = (
        names.child(names.unwrapped(root), *x) for x in (IMAGE_FOLDERS, STILL_MASK_FOLDERS)
    )
    if not (images and masks and holds_stills(root)):
        raise UgplError(f"{root} has no still images with masks. Put them in images/ and masks/.")
    pictures, found = (names.pictures_by_stem(x, diagnostics) for x in (images, masks))
    if lone := [
        path for stem, path in (pictures | found).items() if (stem in pictures) != (stem in found)
    ]:
        diagnostics.problems.append(
            f"Each still image needs a mask of the same name. Unpaired: {some(lone)}."
        )
    file = ConventionsFile(root, names.unwrapped(root))
    file.require_clips([], diagnostics)
    stated = file.of()
    return [(x, still_mask(found[stem], stated)) for stem, x in pictures.items() if stem in found]


def still_mask(path: Path, stated: Conventions) -> Mask:
    return Mask((path,), replace(stated, published=is_published_still(path)))
