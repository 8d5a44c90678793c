"""Pictures are uint8 arrays: [H, W, 3] in RGB, or [H, W] in grey."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from ugpl.errors import UgplError

Size = tuple[int, int]  # width, height
Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the sides

MAX_PIXELS = 2**26  # of one frame: twice 8K video's


def require_pixels(size: Size, source: object) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise UgplError(
            f"{source} is {size[0]}x{size[1]}, over the limit of {MAX_PIXELS:,} pixels a frame. "
            "Scale it down."
        )


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            require_pixels(image.size, path)
            # A phone's JPEG may carry a depth or gain map after the picture.
            if getattr(image, "is_animated", False) and image.format != "MPO":
                raise UgplError(f"{path} holds several pictures. Save each in a file of its own.")
            yield image
    except Image.DecompressionBombError as error:
        raise UgplError(
            f"{path} is over the limit of {MAX_PIXELS:,} pixels a frame. Scale it down."
        ) from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise UgplError(f"{path} cannot be read as an image ({error}). Replace it.") from error


def is_animated(path: Path) -> bool:
    with suppress(OSError, EOFError, Image.DecompressionBombError), Image.open(path) as image:
        return getattr(image, "is_animated", False)
    return False  # whoever reads it will say what is wrong


def open_image(path: Path) -> Image.Image:
    """Decode a whole file, turned as a viewer shows it."""
    with _opened(path) as image:
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return image


def verified_size(path: Path) -> Size:
    """Return a picture's size. A JPEG is read to its end, but decoded at an eighth of its size."""
    with _opened(path) as image:
        if image.format != "JPEG":
            return open_image(path).size
        width, height = image.size
        image.draft("L", (1, 1))
        image.load()
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (height, width) if turned else (width, height)


def read_picture(path: Path, mode: str = "RGB") -> np.ndarray:
    return pixels_of(open_image(path), mode)


def pixels_of(image: Image.Image, mode: str) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert(mode))


def write_png(path: Path, picture: np.ndarray, level: int = 3) -> None:
    """For a photograph, level 1 takes two thirds of the time, and 3% more disk."""
    Image.fromarray(picture).save(path, "PNG", compress_level=level)


def same_proportions(one: Size, other: Size) -> bool:
    """Compare two shapes, allowing for the rounding of a picture that was scaled."""
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) < 0.05


def size_of(picture: np.ndarray) -> Size:
    return picture.shape[1], picture.shape[0]


def resize(picture: np.ndarray, size: Size, box: Box = (0, 0, 1, 1)) -> np.ndarray:
    """Resize with Pillow's bilinear filter, which antialiases where OpenCV's does not."""
    width, height = size_of(picture)
    pixels = (box[0] * width, box[1] * height, box[2] * width, box[3] * height)
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BILINEAR, pixels))


def network_input(
    picture: np.ndarray, side: int, box: Box = (0, 0, 1, 1), flipped: bool = False
) -> np.ndarray:
    """Return a picture as [C, side, side]. OpenCV reorders bytes many times faster than NumPy."""
    resized = resize(picture, (side, side), box)
    return np.stack(cv2.split(cv2.flip(resized, 1) if flipped else resized))


def output_map(probability: np.ndarray, size: Size) -> np.ndarray:
    """Turn a network's [1, H, W] into 8-bit grey.

    It is not stretched, so an empty map stays black.
    """
    return np.rint(255 * resize(probability[0], size)).astype(np.uint8)
