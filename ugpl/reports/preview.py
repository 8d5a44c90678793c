"""The preview is one picture of a run's result, to look at beside the numbers."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ugpl.data.clips import Clip
from ugpl.data.images import size_of
from ugpl.reports.strips import frame_pictures
from ugpl.system.files import replacing

ROWS = ("frame", "flow", "map", "mask")
COLUMNS = 6
WIDTH, MARGIN, GAP = 144, 48, 3


def write_preview(path: Path, maps: Path, clips: list[Clip], side: int) -> None:
    """Write a column for each of a few evenly spaced clips, at its middle mask."""
    chosen = clips[:: max(len(clips) // COLUMNS, 1)][:COLUMNS]
    columns = [_pictures(maps, clip, side) for clip in chosen]
    width, height = size_of(columns[0][0])
    cell = (WIDTH, int(np.clip(WIDTH * height / width, WIDTH / 4, WIDTH * 2)))
    across, down = cell[0] + GAP, cell[1] + GAP
    sheet = Image.new("RGB", (MARGIN + across * len(columns), down * len(ROWS)), "white")
    for row, title in enumerate(ROWS):
        ImageDraw.Draw(sheet).text((2, row * down + down // 2 - 8), title, "black", font_size=14)
        for column, pictures in enumerate(columns):
            picture = Image.fromarray(pictures[row]).resize(cell, Image.Resampling.BILINEAR)
            sheet.paste(picture, (MARGIN + column * across, row * down))
    with replacing(path) as temporary:
        sheet.save(temporary)


def _pictures(maps: Path, clip: Clip, side: int) -> list[np.ndarray]:
    index = list(clip.masks)[len(clip.masks) // 2]
    pictures = frame_pictures(clip, index, side) | {"map": clip.read_map(maps, index)}
    return [pictures[row] for row in ROWS]
