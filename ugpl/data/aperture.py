"""A MOV's or MP4's clean aperture is the part of the stored picture that a player shows.

FFmpeg's libraries leave this cropping to their caller, and PyAV does not pass it on. The boxes
are those of ISO/IEC 14496-12.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ugpl.data.images import Size

Span = tuple[int, int]  # of bytes in the file
BEFORE_ENTRIES, BEFORE_EXTENSIONS = 8, 78  # the bytes of fields in `stsd`, and in a video's entry


class Aperture(NamedTuple):
    width: float
    height: float
    right: float  # how far its centre is from the picture's
    down: float

    def window(self, size: Size) -> tuple[slice, slice]:
        """Return its rows and columns. Players ignore an aperture that does not fit the picture."""
        width, height = round(self.width), round(self.height)
        left, top = int((size[0] - width) / 2 + self.right), int((size[1] - height) / 2 + self.down)
        if 0 <= left < left + width <= size[0] and 0 <= top < top + height <= size[1]:
            return slice(top, top + height), slice(left, left + width)
        return slice(0, size[1]), slice(0, size[0])


def clean_aperture(path: Path, track: int) -> Aperture | None:
    with path.open("rb") as file:
        tracks = list(_inside(file, (0, path.stat().st_size), b"moov", b"trak"))
        for span in tracks[track : track + 1]:
            for start, end in _inside(file, span, b"mdia", b"minf", b"stbl", b"stsd"):
                for _, (first, last) in _boxes(file, (start + BEFORE_ENTRIES, end)):
                    for place, _ in _inside(file, (first + BEFORE_EXTENSIONS, last), b"clap"):
                        file.seek(place)
                        return _parsed(file.read(32))
    return None


def _parsed(content: bytes) -> Aperture | None:
    numbers = struct.unpack(">8i", content.ljust(32, b"\0"))
    fractions = list(zip(numbers[::2], numbers[1::2], strict=True))
    return Aperture(*(a / b for a, b in fractions)) if all(b for _, b in fractions) else None


def _inside(file: BinaryIO, span: Span, *names: bytes) -> Iterator[Span]:
    """Yield the contents of each box that this path of names leads to."""
    for name, content in _boxes(file, span):
        if name == names[0]:
            yield from _inside(file, content, *names[1:]) if names[1:] else [content]


def _boxes(file: BinaryIO, span: Span) -> Iterator[tuple[bytes, Span]]:
    start, end = span
    while start + 8 <= end:
        file.seek(start)
        size, name, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        header, size = (16, long_size) if size == 1 else (8, size or end - start)
        if size < header:
            return
        yield name, (start + header, min(start + size, end))
        start += size
