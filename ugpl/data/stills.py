"""Still images with masks, for pre-training."""

from pathlib import Path

from ugpl.data import names
from ugpl.data.findings import Findings
from ugpl.errors import UgplError, some

Still = tuple[Path, Path]  # an image and its mask

IMAGE_FOLDERS = ("images", "DUTS-TR-Image", "DUTS-TE-Image")
MASK_FOLDERS = ("masks", "DUTS-TR-Mask", "DUTS-TE-Mask")


def holds_stills(root: Path) -> bool:
    images = names.child(names.unwrapped(root), *IMAGE_FOLDERS)
    return bool(images and names.files(images))


def find_stills(root: Path, findings: Findings) -> list[Still]:
    names.require_folder(root)
    images, masks = (names.child(names.unwrapped(root), *x) for x in (IMAGE_FOLDERS, MASK_FOLDERS))
    if not (images and masks and holds_stills(root)):
        raise UgplError(f"{root} has no still images with masks. Put them in images/ and masks/.")
    pictures, found = (
        names.by_stem(names.pictures(x, findings), findings) for x in (images, masks)
    )
    if lone := [
        path for stem, path in (pictures | found).items() if (stem in pictures) != (stem in found)
    ]:
        findings.problems.append(
            f"Each still image needs a mask of the same name. Unpaired: {some(lone)}."
        )
    return [(picture, found[stem]) for stem, picture in pictures.items() if stem in found]
