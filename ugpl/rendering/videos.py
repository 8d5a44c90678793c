"""A rendered video has the source's frame times, colours and sound."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from ugpl.data import video
from ugpl.data.clips import Clip
from ugpl.data.images import resize, size_of
from ugpl.data.video import USUAL_RATE, Colours
from ugpl.rendering.sound import sound_of
from ugpl.system.threads import prefetch

FINEST_UNIT = Fraction(1, 120_000)  # of time. MP4 counts a frame's duration in 32 bits.


class Encoding(NamedTuple):
    codec: str
    pixels: str
    options: dict[str, str]


# Without B-frames, packets come in the frames' order, and each can be given its duration.
H264 = Encoding("libx264", "yuv420p", {"crf": "20", "preset": "veryfast", "bf": "0"})
PRORES = Encoding("prores_ks", "yuv444p10le", {"profile": "4444", "vendor": "apl0", "qscale": "1"})
PRORES_ALPHA = Encoding("prores_ks", "yuva444p10le", PRORES.options | {"qscale": "4"})


class Shown(NamedTuple):
    pixels: np.ndarray
    time: Fraction
    duration: Fraction = 1 / USUAL_RATE
    aspect: Fraction = Fraction(1)
    colours: Colours = Colours()


Paint = Callable[[int, np.ndarray], np.ndarray]  # a position and its frame, to RGB or RGBA


def write_video(
    path: Path, clip: Clip, paint: Paint, encoding: Encoding, advance: Callable
) -> None:
    rate, unit = (USUAL_RATE, 1 / USUAL_RATE) if clip.files else video.clock(clip.source)
    rate = rate.limit_denominator(65535)
    unit = max(Fraction(1, unit.denominator), FINEST_UNIT)
    alpha = encoding is PRORES_ALPHA
    first = next(_frames(clip, alpha))

    def painted(item: tuple[int, Shown]) -> tuple[Shown, av.VideoFrame]:
        index, shown = item
        return shown, _converted(paint(index, shown.pixels), first, encoding)

    with av.open(str(path.resolve()), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(encoding.codec, rate, dict(encoding.options), time_base=unit)
        assert isinstance(stream, av.VideoStream)
        _describe(stream, first, encoding)
        durations: dict[int | None, int] = {}
        stamp = -1

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        with sound_of(None if clip.files else clip.source, container) as sound:
            for shown, frame in prefetch(painted, enumerate(_frames(clip, alpha))):
                stamp = max(round(shown.time / unit), stamp + 1)
                frame.pts, frame.time_base = stamp, unit
                durations[stamp] = max(round(shown.duration / unit), 1)
                encode(frame)
                sound.until(shown.time)
                advance()
            encode(None)


def _frames(clip: Clip, alpha: bool) -> Iterator[Shown]:
    if clip.files:
        frames = clip.read_with_alpha() if alpha else clip.read()
        return (Shown(pixels, index / USUAL_RATE) for index, pixels in enumerate(frames))
    return (
        Shown(x.pixels(alpha), x.time, x.duration, x.aspect, x.colours)
        for x in video.decode(clip.source, alpha)
    )


def _describe(stream: av.VideoStream, first: Shown, encoding: Encoding) -> None:
    """The pixel format that every player knows needs even sides."""
    stream.width, stream.height = (x + x % 2 * (encoding is H264) for x in size_of(first.pixels))
    stream.pix_fmt, stream.codec_context.sample_aspect_ratio = encoding.pixels, first.aspect
    stream.codec_context.thread_type = "AUTO"
    for name, value in _colours(first, encoding)._asdict().items():
        setattr(stream.codec_context, name, value)


def _colours(first: Shown, encoding: Encoding) -> Colours:
    """ProRes has no full range."""
    return first.colours if encoding is H264 else first.colours._replace(color_range=video.LIMITED)


def _converted(picture: np.ndarray, first: Shown, encoding: Encoding) -> av.VideoFrame:
    size = width, height = size_of(first.pixels)
    picture, colours = (
        picture if size_of(picture) == size else resize(picture, size),
        _colours(first, encoding),
    )
    if encoding is H264 and (width % 2 or height % 2):
        picture = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    frame = av.VideoFrame.from_ndarray(picture, format="rgba" if picture.shape[2] == 4 else "rgb24")
    frame.colorspace = colours.colorspace  # which the converted frame takes over
    frame = frame.reformat(format=encoding.pixels, dst_color_range=colours.color_range or "MPEG")
    frame.color_primaries, frame.color_trc = colours.color_primaries, colours.color_trc
    return frame
