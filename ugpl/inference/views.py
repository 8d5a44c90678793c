"""Maps for people and editors: an overlay video, and cut-outs with alpha."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ugpl.console import progress
from ugpl.data import video
from ugpl.data.clips import Clip
from ugpl.data.images import read_picture, resize, size_of, write_png
from ugpl.data.painting import tinted
from ugpl.files import replacing
from ugpl.threads import prefetch

FOLDER_RATE = Fraction(24)  # for a folder of frames, which has none of its own
BT709, LIMITED_RANGE = 1, 1  # FFmpeg's codes

Pairs = Iterator[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Views:
    overlay: bool = False
    cutouts: bool = False

    def write(self, clips: list[Clip], out: Path) -> None:
        """From the maps in each clip's folder, and into it. What is there already stays."""
        jobs = [
            (write, clip, out / clip.name / name)
            for wanted, write, name in (
                (self.overlay, _write_overlay, "overlay.mp4"),
                (self.cutouts, _write_cutouts, "cutouts"),
            )
            for clip in clips
            if wanted and not (out / clip.name / name).exists()
        ]
        if not jobs:
            return
        with progress("views", sum(clip.length for _, clip, _ in jobs)) as advance:
            for write, clip, path in jobs:
                with replacing(path) as temporary:
                    write(temporary, clip, _pairs(clip, path.parent, advance))


def _pairs(clip: Clip, folder: Path, advance: Callable[[], None]) -> Pairs:
    for index, frame in enumerate(clip.read()):
        yield frame, read_picture(folder / clip.map_name(index), "L")
        advance()


def _write_cutouts(folder: Path, clip: Clip, pairs: Pairs) -> None:
    folder.mkdir()
    files = ((folder / clip.map_name(index), _cutout(*pair)) for index, pair in enumerate(pairs))
    for _ in prefetch(lambda file: write_png(*file), files):
        pass


def _cutout(frame: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """What is wholly transparent is black, so that the background is gone and not just hidden."""
    return np.dstack([frame * (grey > 0)[..., None], grey])


def _write_overlay(path: Path, clip: Clip, pairs: Pairs) -> None:
    rate, aspect = (None, Fraction(1)) if clip.files else video.playback(clip.source)
    with av.open(str(path.resolve()), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(
            "libx264",
            rate=(rate or FOLDER_RATE).limit_denominator(65535),
            options={"crf": "20", "preset": "veryfast"},
        )
        size, codec = None, stream.codec_context
        for frame, grey in pairs:
            picture = tinted(frame, grey)
            if size is None:
                size = width, height = size_of(picture)
                stream.width, stream.height = width + width % 2, height + height % 2
                stream.pix_fmt, codec.sample_aspect_ratio = "yuv420p", aspect
                codec.colorspace, codec.color_range = BT709, LIMITED_RANGE
            # The pixel format that every player knows needs even sides.
            even = np.pad(resize(picture, size), ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            converted = av.VideoFrame.from_ndarray(even, format="rgb24").reformat(
                format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
            )
            container.mux(stream.encode(converted))
        container.mux(stream.encode())
