"""An overlay video has each frame tinted by its map, at the source's times and in its colours."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from ugpl.data import video
from ugpl.data.clips import Clip
from ugpl.data.images import resize, size_of
from ugpl.data.painting import tinted
from ugpl.data.video import USUAL_RATE, Colours

FINEST_UNIT = Fraction(1, 120_000)  # of time. MP4 counts a frame's duration in 32 bits.
# Without B-frames, packets come in the frames' order, and each can be given its duration.
X264 = {"crf": "20", "preset": "veryfast", "bf": "0"}


class Shown(NamedTuple):
    pixels: np.ndarray
    time: Fraction
    duration: Fraction = 1 / USUAL_RATE
    aspect: Fraction = Fraction(1)
    colours: Colours = Colours()


def write_overlay(path: Path, clip: Clip, maps: Iterable[np.ndarray]) -> None:
    rate, unit = (USUAL_RATE, 1 / USUAL_RATE) if clip.files else video.clock(clip.source)
    rate = rate.limit_denominator(65535)
    unit = max(Fraction(1, unit.denominator), FINEST_UNIT)
    with av.open(str(path.resolve()), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate=rate, options=X264, time_base=unit)
        durations: dict[int | None, int] = {}
        first, stamp = None, -1

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        for shown, grey in zip(_frames(clip), maps, strict=True):
            if first is None:
                first = shown
                _describe(stream, first)
            frame = _converted(tinted(shown.pixels, grey), first)
            stamp = max(round(shown.time / unit), stamp + 1)
            frame.pts, frame.time_base = stamp, unit
            durations[stamp] = max(round(shown.duration / unit), 1)
            encode(frame)
        encode(None)


def _frames(clip: Clip) -> Iterator[Shown]:
    if clip.files:
        return (Shown(pixels, index / USUAL_RATE) for index, pixels in enumerate(clip.read()))
    return (
        Shown(x.pixels(), x.time, x.duration, x.aspect, x.colours)
        for x in video.decode(clip.source)
    )


def _describe(stream: av.VideoStream, first: Shown) -> None:
    """The pixel format that every player knows needs even sides."""
    stream.width, stream.height = (side + side % 2 for side in size_of(first.pixels))
    stream.pix_fmt, stream.codec_context.sample_aspect_ratio = "yuv420p", first.aspect
    for name, value in first.colours._asdict().items():
        setattr(stream.codec_context, name, value)


def _converted(picture: np.ndarray, first: Shown) -> av.VideoFrame:
    size = width, height = size_of(first.pixels)
    even = np.pad(resize(picture, size), ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    frame = av.VideoFrame.from_ndarray(even, format="rgb24")
    frame.colorspace = first.colours.colorspace  # which the converted frame takes over
    return frame.reformat(format="yuv420p", dst_color_range=first.colours.color_range or "MPEG")
