"""Video files, read as a stream."""

from collections.abc import Container, Iterator
from pathlib import Path

import av
import numpy as np

from ugpl.errors import UgplError

SLACK_SECONDS = 0.5  # by which a whole file's packets may fall short of its stated length


def read_video(path: Path, wanted: Container[int] | None = None) -> Iterator[np.ndarray]:
    """The wanted frames in RGB, turned as a player shows them."""
    for index, frame in enumerate(decode(path)):
        if wanted is None or index in wanted:
            yield upright(frame)


def upright(frame: av.VideoFrame) -> np.ndarray:
    picture = frame.to_ndarray(format="rgb24")
    return np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))


def decode(path: Path) -> Iterator[av.VideoFrame]:
    """Every frame. A damaged or truncated file is an error, never a shorter clip."""
    try:
        # An absolute path, so that FFmpeg takes no name for a protocol.
        with av.open(str(path.resolve())) as container:
            if not container.streams.video:
                raise UgplError(f"{path} has no video track. Remove or replace it.")
            stream = container.streams.video[0]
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
