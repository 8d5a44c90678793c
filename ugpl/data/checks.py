"""Reading all input through once, so that a bad file stops a job before its long work."""

from dataclasses import replace
from pathlib import Path

from ugpl.console import progress
from ugpl.data.clips import Clip
from ugpl.data.flow import read_flow
from ugpl.data.images import Size, open_image
from ugpl.data.layouts import Still
from ugpl.data.video import decode
from ugpl.errors import UgplError, some
from ugpl.threads import prefetch


def checked(clips: list[Clip]) -> list[Clip]:
    """The clips, with their lengths."""
    done = []
    with progress("check", len(clips)) as advance:
        for clip in prefetch(_check_clip, clips):
            done.append(clip)
            advance()
    return done


def check_stills(stills: list[Still]) -> None:
    with progress("stills", len(stills)) as advance:
        for _ in prefetch(lambda pair: _check_mask(pair[1], open_image(pair[0]).size), stills):
            advance()


def _check_clip(clip: Clip) -> Clip:
    if clip.files:
        sizes = [open_image(path).size for path in clip.files]
    else:
        sizes = [
            (frame.height, frame.width)
            if round(frame.rotation / 90) % 2
            else (frame.width, frame.height)
            for frame in decode(clip.source)
        ]
    if not sizes:
        raise UgplError(f"{clip.source} has no frames. Remove or replace it.")
    for index, path in (*clip.masks.items(), *clip.flow.items()):
        if index >= len(sizes):
            raise UgplError(
                f"{path} is for frame {index}, but the frames of {clip.source.name} are "
                f"0 to {len(sizes) - 1}. Number the files from 0."
            )
    for index, path in clip.masks.items():
        _check_mask(path, sizes[index])
    if clip.flow:
        if missing := [clip.frame_name(i) for i in range(len(sizes) - 1) if i not in clip.flow]:
            raise UgplError(
                f"The flow of {clip.name} lacks {some(missing)}. Supply all but the last frame's."
            )
        for path in clip.flow.values():
            read_flow(path, side=64)
    return replace(clip, length=len(sizes))


def _check_mask(path: Path, frame: Size) -> None:
    if (mask := open_image(path).size) != frame:
        raise UgplError(
            f"{path} is {mask[0]}x{mask[1]}, but its frame is {frame[0]}x{frame[1]}. "
            "Save the mask at the frame's size."
        )
