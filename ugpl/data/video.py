"""Video files are read as a stream."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from ugpl.data import hdr
from ugpl.data.aperture import Aperture, clean_aperture
from ugpl.data.images import MAX_PIXELS, Size, require_pixels
from ugpl.errors import UgplError

SLACK_SECONDS = 0.5  # by which a whole file's packets may fall short of its stated length
USUAL_RATE = Fraction(24)  # for footage that states none
HIGHEST_RATE = 500  # above this, a file states its clock's rate and not its frames'
JOIN_SECONDS = 10  # a longer jump in a transport stream's clock is a join, as FFmpeg takes it
# Colour matrices and ranges, as ITU-T H.273 and FFmpeg number them.
RGB, BT709, LIMITED = 0, 1, 1
READ_MATRICES = {RGB, BT709, 2, 4, 5, 6, 7, 9}
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own drop WebM's alpha


class Colours(NamedTuple):
    """These are a video's colour tags, under PyAV's names."""

    colorspace: int = BT709
    color_range: int = LIMITED
    color_primaries: int = BT709
    color_trc: int = BT709


@dataclass(frozen=True)
class Frame:
    """This is a decoded frame. Its size and pixels are those that a player shows."""

    stored: av.VideoFrame
    aperture: Aperture | None
    stored_aspect: Fraction
    time: Fraction  # in seconds from the first frame
    duration: Fraction  # as stated, which the next frame's time overrules

    @property
    def size(self) -> Size:
        height, width = (x.stop - x.start for x in self._window())
        return (height, width) if self._orientation()[0] else (width, height)

    @property
    def aspect(self) -> Fraction:
        """Return a pixel's width over its height."""
        return 1 / self.stored_aspect if self._orientation()[0] else self.stored_aspect

    @property
    def colours(self) -> Colours:
        """Return the tags under which `pixels` look as the source does."""
        tags = Colours(*(int(getattr(self.stored, name)) for name in Colours._fields))
        if tags.color_trc in (hdr.PQ, hdr.HLG):
            return Colours()
        is_rgb = self.stored.format.is_rgb or tags.colorspace == RGB
        return tags._replace(colorspace=BT709, color_range=LIMITED) if is_rgb else tags

    def pixels(self, alpha: bool = False) -> np.ndarray:
        """Return the picture as uint8 RGB, or RGBA."""
        frame = self.stored
        if frame.color_trc in (hdr.PQ, hdr.HLG):
            signal = frame.to_ndarray(format="rgb48le")
            picture = hdr.tone_mapped(signal, frame.color_trc, frame.color_primaries)
        else:
            picture = frame.to_ndarray(format="rgb24")
        if alpha:
            picture = np.dstack([picture, frame.to_ndarray(format="rgba")[..., 3]])
        picture, (transposed, down, across) = picture[self._window()], self._orientation()
        return np.ascontiguousarray(
            (picture.swapaxes(0, 1) if transposed else picture)[::down, ::across]
        )

    def _window(self) -> tuple[slice, slice]:
        size = self.stored.width, self.stored.height
        return (self.aperture or Aperture(*size, 0, 0)).window(size)

    def _orientation(self) -> tuple[bool, int, int]:
        """Return whether the axes swap, then the direction of each.

        A selfie's matrix mirrors, too.
        """
        matrix = self.stored.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return False, 1, 1
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        return transposed, -1 if down < 0 else 1, -1 if across < 0 else 1


def read_video(
    path: Path, wanted: Collection[int] | None = None, alpha: bool = False
) -> Iterator[np.ndarray]:
    """Yield the wanted frames' pixels."""
    end = None if wanted is None else max(wanted, default=-1) + 1
    for index, frame in enumerate(islice(decode(path, alpha), end)):
        if wanted is None or index in wanted:
            yield frame.pixels(alpha)


def count_frames(path: Path) -> int:
    """Count the frames from their packets, without decoding them."""
    with _opened(path) as (container, stream):
        return sum(bool(x.size) and not x.is_discard for x in container.demux(stream))


def frame_times(path: Path) -> list[float]:
    """Return the frames' times from their packets, or none if the file is no video."""
    with suppress(UgplError), _opened(path) as (container, stream):
        return sorted(
            float(x.pts * x.time_base) for x in container.demux(stream) if x.pts is not None
        )
    return []


def clock(path: Path) -> tuple[Fraction, Fraction]:
    """Return the usual frame rate, and a unit in seconds of which each frame's time
    is a multiple.
    """
    with _opened(path) as (_, stream):
        return _rate(stream), stream.time_base or 1 / _rate(stream)


def decode(path: Path, alpha: bool = False) -> Iterator[Frame]:
    """Yield every frame. A damaged or truncated file is an error, never a shorter clip."""
    with _opened(path) as (container, stream):
        form = container.format.name
        aperture = clean_aperture(path, stream.index) if form.startswith("mov") else None
        aspect, step = Fraction(stream.sample_aspect_ratio or 1), 1 / _rate(stream)
        unit = stream.time_base or step
        time, stamp = -step, None
        for frame in _decoded(container, stream, path, alpha):
            if frame.colorspace not in READ_MATRICES:
                raise UgplError(
                    f"{path} has a rare colour matrix (number {int(frame.colorspace)} of H.273), "
                    "which FFmpeg cannot turn into RGB. Export it with the BT.709 matrix."
                )
            earlier, stamp = stamp, frame.dts if form == "avi" else frame.pts
            gap = 0 if stamp is None or earlier is None else (stamp - earlier) * unit
            jumps = gap <= 0 or (form == "mpegts" and gap > JOIN_SECONDS)
            time += step if jumps else gap
            yield Frame(frame, aperture, aspect, time, (frame.duration or 0) * unit or step)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # An absolute path, so that FFmpeg takes no name for a protocol.
        with av.open(str(path.resolve()), metadata_errors="replace") as container:
            yield container, _picture_stream(container, path)
    except av.FFmpegError as error:
        raise UgplError(
            f"{path} cannot be read as a video ({error.strerror}). Copy or export it again."
        ) from error


def _picture_stream(container: InputContainer, path: Path) -> av.VideoStream:
    streams = [x for x in container.streams.video if not x.disposition & Disposition.attached_pic]
    if not streams:
        raise UgplError(f"{path} has no video track. Remove or replace it.")
    if streams[0].codec_context is None:
        raise UgplError(f"{path} is in a codec that ugpl cannot read. Export it as H.264.")
    require_pixels((streams[0].width, streams[0].height), path)
    return streams[0]


def _rate(stream: av.VideoStream) -> Fraction:
    stated = (stream.average_rate, stream.guessed_rate)
    return next((x for x in stated if x and x <= HIGHEST_RATE), USUAL_RATE)


def _decoded(
    container: InputContainer, stream: av.VideoStream, path: Path, alpha: bool
) -> Iterator[av.VideoFrame]:
    codec: Any = stream.codec_context
    has_alpha = "alpha_mode" in map(str.lower, stream.metadata)
    if alpha and has_alpha and codec.name in ALPHA_DECODERS:
        codec = av.VideoCodecContext.create(ALPHA_DECODERS[codec.name], "r")
    codec.options["max_pixels"] = str(MAX_PIXELS)  # for a later change of size
    damaged = UgplError(f"{path} is truncated or damaged. Copy or export it again.")
    # Where transport streams were joined, the packet counter jumps, and FFmpeg flags one of the
    # last two pictures. It is a join if a key frame follows and every picture decodes cleanly.
    end, since_flag, flagged = 0.0, None, False
    for packet in container.demux():
        if (time := packet.pts if packet.pts is not None else packet.dts) is not None:
            end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index != stream.index:
            continue
        since_flag = None if since_flag is None or packet.is_keyframe else since_flag + 1
        if packet.is_corrupt:
            since_flag, flagged = since_flag or 0, True
        if since_flag is not None and (container.format.name != "mpegts" or since_flag > 1):
            raise damaged
        for frame in codec.decode(packet):
            if flagged and frame.is_corrupt:
                raise damaged
            yield frame
    if since_flag is not None:
        raise damaged
    stated = (container.duration or 0) / av.time_base
    if stream.frames and stream.average_rate and container.format.name == "avi":
        stated = float(stream.frames / stream.average_rate)  # FFmpeg shortens an AVI's
    if end + SLACK_SECONDS + float(1 / (stream.average_rate or 1)) < stated:
        raise UgplError(
            f"{path} is truncated: it ends after {end:.1f} of {stated:.1f} seconds. "
            "Copy or export it again."
        )
