"""Video files, read as a stream."""

from collections.abc import Collection, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from ugpl.data.images import MAX_PIXELS, Size, require_pixels
from ugpl.errors import UgplError

SLACK_SECONDS = 0.5  # by which a whole file's packets may fall short of its stated length


def read_video(path: Path, wanted: Collection[int] | None = None) -> Iterator[np.ndarray]:
    """The wanted frames in RGB, turned as a player shows them."""
    end = None if wanted is None else max(wanted, default=-1) + 1
    for index, frame in enumerate(islice(decode(path), end)):
        if wanted is None or index in wanted:
            yield upright(frame)


def upright(frame: av.VideoFrame) -> np.ndarray:
    picture = frame.to_ndarray(format="rgb24")
    transposed, down, across = _orientation(frame)
    return np.ascontiguousarray(
        (picture.swapaxes(0, 1) if transposed else picture)[::down, ::across]
    )


def upright_size(frame: av.VideoFrame) -> Size:
    return (frame.height, frame.width) if _orientation(frame)[0] else (frame.width, frame.height)


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether the axes swap, then the direction of each. A selfie's matrix mirrors, too."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    down, across = (b, c) if transposed else (d, a)
    return transposed, -1 if down < 0 else 1, -1 if across < 0 else 1


def playback(path: Path) -> tuple[Fraction | None, Fraction]:
    """The mean frame rate, and the width of an upright pixel over its height."""
    with av.open(str(path.resolve()), metadata_errors="replace") as container:
        stream = _picture_stream(container, path)
        rate = stream.average_rate or stream.guessed_rate
        aspect = Fraction(stream.sample_aspect_ratio or 1)
        return rate, 1 / aspect if _orientation(next(container.decode(stream)))[0] else aspect


def _picture_stream(container: InputContainer, path: Path) -> av.VideoStream:
    streams = [x for x in container.streams.video if not x.disposition & Disposition.attached_pic]
    if not streams:
        raise UgplError(f"{path} has no video track. Remove or replace it.")
    if streams[0].codec_context is None:
        raise UgplError(f"{path} is in a codec that ugpl cannot read. Export it as H.264.")
    require_pixels((streams[0].width, streams[0].height), path)
    return streams[0]


def decode(path: Path) -> Iterator[av.VideoFrame]:
    """Every frame. A damaged or truncated file is an error, never a shorter clip."""
    try:
        # An absolute path, so that FFmpeg takes no name for a protocol.
        with av.open(str(path.resolve()), metadata_errors="replace") as container:
            stream = _picture_stream(container, path)
            stream.codec_context.options["max_pixels"] = str(
                MAX_PIXELS
            )  # for a later change of size
            end = 0.0
            for packet in container.demux():
                if (time := packet.pts if packet.pts is not None else packet.dts) is not None:
                    end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index == stream.index:
                    if packet.is_corrupt:
                        raise UgplError(f"{path} is truncated or damaged. Copy or export it again.")
                    yield from stream.decode(packet)
            stated = (container.duration or 0) / av.time_base
            if stream.frames and stream.average_rate and container.format.name == "avi":
                stated = float(stream.frames / stream.average_rate)  # FFmpeg shortens an AVI's
            if end + SLACK_SECONDS + float(1 / (stream.average_rate or 1)) < stated:
                raise UgplError(
                    f"{path} is truncated: it ends after {end:.1f} of {stated:.1f} seconds. "
                    "Copy or export it again."
                )
    except av.FFmpegError as error:
        raise UgplError(
            f"{path} cannot be read as a video ({error.strerror}). Copy or export it again."
        ) from error
