"""A video's sound is copied beside new pictures. What the container cannot hold becomes AAC."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from heapq import merge
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer

from ugpl.data import video
from ugpl.errors import UgplError
from ugpl.system.console import say

COPIED = {"mp4": "aac|alac|e?ac3", "mov": r"aac|alac|e?ac3|pcm_[sf](16|24|32)[lb]e"}


class Sound:
    """It keeps pace with the pictures, so that the file needs no large buffer."""

    def __init__(self, target: OutputContainer, packets: Iterator[av.Packet]) -> None:
        self.target, self.packets, self.time = target, packets, Fraction(-1)

    def until(self, time: Fraction | float) -> None:
        while self.time < time and (packet := next(self.packets, None)) is not None:
            self.time = _time_of(packet)
            self.target.mux(packet)


@contextmanager
def sound_of(source: Path | None, target: OutputContainer) -> Iterator[Sound]:
    """Add a stream for each of the source's tracks. What is left of them is written at the end."""
    tracks = []
    if source:
        start = next(video.decode(source)).stored.time or 0.0
        with av.open(str(source.resolve()), metadata_errors="replace") as container:
            tracks = [_track(source, x, target, start) for x in container.streams.audio]
    yield (sound := Sound(target, merge(*tracks, key=_time_of)))
    sound.until(float("inf"))


def _track(source: Path, found: Any, target: OutputContainer, start: float) -> Iterator[av.Packet]:
    if found.codec_context is None:  # such as a phone's spatial track, beside its stereo one
        say(f"Track {found.index} of {source} is sound that FFmpeg cannot read, and is left out.")
        return iter(())
    codec, packets = found.codec_context.codec.canonical_name, _packets(source, found.index, start)
    if re.fullmatch(COPIED[target.format.name], codec):
        return _copied(packets, target.add_stream_from_template(found))
    layout = {1: "mono", 6: "5.1", 8: "7.1"}.get(found.channels, "stereo")
    rate = 96_000 * av.AudioLayout(layout).nb_channels
    return _encoded(
        packets, target.add_stream("aac", rate=48_000, layout=layout, bit_rate=rate), source
    )


def _packets(source: Path, index: int, start: float) -> Iterator[av.Packet]:
    """Yield a track's packets, timed from the first picture. Jumps at joins are closed."""
    with av.open(str(source.resolve()), metadata_errors="replace") as container:
        stream, last, due = container.streams[index], None, 0
        unit = stream.time_base or Fraction(1)
        shift, may_jump = round(start / unit), container.format.name == "mpegts"
        for packet in container.demux(stream):
            if packet.size:
                stamp = due if packet.pts is None else packet.pts - shift
                if last is not None and (
                    stamp <= last or (may_jump and (stamp - last) * unit > video.JOIN_SECONDS)
                ):
                    shift, stamp = shift + stamp - due, due
                packet.pts = packet.dts = last = stamp
                due = stamp + (packet.duration or 1)
            yield packet


def _copied(packets: Iterator[av.Packet], stream: Any) -> Iterator[av.Packet]:
    for packet in (x for x in packets if x.size):
        packet.stream = stream
        yield packet


def _encoded(packets: Iterator[Any], stream: Any, source: Path) -> Iterator[av.Packet]:
    resampler, due = av.AudioResampler("fltp", stream.layout, stream.rate), None
    try:
        for frame in (y for x in packets for each in x.decode() for y in resampler.resample(each)):
            due = round((frame.time or 0) * stream.rate) if due is None else due
            frame.pts, frame.time_base, due = due, Fraction(1, stream.rate), due + frame.samples
            yield from stream.encode(frame)
    except (av.InvalidDataError, ValueError) as error:
        raise UgplError(f"The sound of {source} is damaged ({error}). Export it again.") from error
    yield from stream.encode(None)


def _time_of(packet: av.Packet) -> Fraction:
    return (packet.pts or 0) * (packet.time_base or Fraction(1))
