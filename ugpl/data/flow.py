"""This module computes optical flow, and the colour-wheel picture of it that the flow stream reads.

A frame's flow is either a *motion*, int8 [H, W, 2] with the largest motion at 127, or a picture
that the user supplied, uint8 [H, W, 3].
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.images import Size, read_picture, require_pixels, resize, same_proportions, size_of
from ugpl.errors import UgplError

FLOOR = 1 / 500  # of the longer side: slower motion is not scaled up, so a still scene stays white
FLO_MAGIC = b"PIEH"
FLO_UNKNOWN = 1e9

FramePair = tuple[int, np.ndarray, tuple[np.ndarray, np.ndarray]]


def working_size(size: Size, side: int) -> Size:
    """Flow is computed at twice the network's side, in the frame's proportions."""
    return scaled_to(size, 2 * side)


def scaled_to(size: Size, longer_side: int) -> Size:
    """Return a size in the same proportions, but never one that is too narrow for DIS."""
    scale = longer_side / max(size)
    return max(round(size[0] * scale), 32), max(round(size[1] * scale), 32)


def grey_of(frame: np.ndarray, size: Size) -> np.ndarray:
    return resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), size)


def vectors_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute the flow from one grey frame to another, in pixels, by OpenCV's DIS."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return dis.calc(first, second, None)  # type: ignore[call-overload]


def estimate(first: np.ndarray, second: np.ndarray, side: int) -> np.ndarray:
    """Return the motion from one RGB frame to the next."""
    size = working_size(size_of(first), side)
    return quantize(vectors_between(grey_of(first, size), grey_of(second, size)))


def quantize(vectors: np.ndarray) -> np.ndarray:
    """Turn vectors in pixels into a motion."""
    largest = float(np.hypot(vectors[..., 0], vectors[..., 1]).max())
    return np.rint(vectors * (127 / max(largest, FLOOR * max(vectors.shape[:2])))).astype(np.int8)


def read_flow(path: Path, side: int) -> np.ndarray:
    """Read a supplied `.flo` file or picture, no larger than the working size."""
    flow = quantize(_read_flo(path)) if path.suffix.lower() == ".flo" else read_picture(path)
    size = working_size(size_of(flow), side)
    if size[0] >= flow.shape[1]:
        return flow
    if flow.dtype == np.uint8:
        return resize(flow, size)
    return np.rint(cv2.resize(flow.astype(np.float32), size, interpolation=cv2.INTER_AREA)).astype(
        np.int8
    )


def _read_flo(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        header = file.read(12)
    width, height = (int.from_bytes(header[start : start + 4], "little") for start in (4, 8))
    pixels = width * height
    if header[:4] != FLO_MAGIC or path.stat().st_size != 12 + 8 * pixels or not pixels:
        raise UgplError(f"{path} is truncated, or is not a .flo file. Replace it.")
    require_pixels((width, height), path)
    vectors = np.fromfile(path, "<f4", offset=12).reshape(height, width, 2)
    return np.where(np.abs(vectors) < FLO_UNKNOWN, vectors, 0)


def frame_pairs(frames: Iterable[np.ndarray]) -> Iterator[FramePair]:
    """Yield each frame with its position and the two frames that its flow is between.

    The last frame repeats the pair before it, and a lone frame pairs with itself. So does a frame
    before a picture of other proportions, which cannot be of the same shot.
    """
    stream = iter(frames)
    current = next(stream)
    index, pair = 0, (current, current)
    for following in stream:
        if same_proportions(size_of(current), size_of(following)):
            pair = (current, following)
            yield index, current, pair
        else:
            yield index, current, pair
            pair = (following, following)
        index, current = index + 1, following
    yield index, current, pair


def pairs_in(clip: Clip, indices: Collection[int] | None = None) -> Iterator[FramePair]:
    """Yield `frame_pairs` of a clip's frames at these positions, or of all its frames."""
    if indices is None:
        return frame_pairs(clip.read())
    wanted = set(indices)
    near = sorted({i + x for i in wanted for x in (-1, 0, 1)} & {*range(clip.length)})
    pairs = frame_pairs(clip.read(near)) if near else ()
    return ((near[n], frame, pair) for n, frame, pair in pairs if near[n] in wanted)


def flow_of(clip: Clip, index: int, pair: tuple[np.ndarray, np.ndarray], side: int) -> np.ndarray:
    """Return the clip's supplied flow if it has any, and otherwise DIS's."""
    if clip.flow:
        return read_flow(clip.flow.get(index) or clip.flow[index - 1], side)
    return estimate(pair[0], pair[0] if clip.stills else pair[1], side)


def picture(flow: np.ndarray, reverse_x: bool = False) -> np.ndarray:
    """Return the flow in RGB. `reverse_x` turns left into right, which only a motion allows."""
    if flow.dtype == np.uint8:
        return flow
    places = np.ascontiguousarray(flow).view(np.uint8).astype(np.int16)
    return cv2.remap(_colours(reverse_x), places, None, cv2.INTER_NEAREST)  # type: ignore[call-overload]


@cache
def _colours(reverse_x: bool) -> np.ndarray:
    """Return the Middlebury benchmark's wheel. A motion's two bytes are its column and its row."""
    # Red, yellow, green, cyan, blue, magenta and red again, at their places among 55 hues.
    places = np.cumsum([0, 15, 6, 4, 11, 13, 6])
    corners = np.array(
        [[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 1], [1, 0, 0]]
    )
    down, across = np.mgrid[:256, :256].astype(np.int8).astype(int).reshape(2, -1)
    down, across = down / 127, (-across if reverse_x else across) / 127
    place = (np.arctan2(-down, -across) / np.pi + 1) / 2 * 54
    hue = np.stack([np.interp(place, places, channel) for channel in corners.T], -1)
    radius = np.hypot(across, down).clip(max=1)[:, None]
    return np.rint(255 * (1 - radius * (1 - hue))).astype(np.uint8).reshape(256, 256, 3)
