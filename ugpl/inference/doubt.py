"""Which frames most need a mask, judged from the labels alone."""

from bisect import bisect
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ugpl.data.clips import Clip, nearest
from ugpl.data.painting import thumbnail, tinted
from ugpl.evaluation import tables
from ugpl.evaluation.pages import TEMPLATES, embedded, write_page
from ugpl.evaluation.strips import map_picture
from ugpl.files import write_text
from ugpl.threads import prefetch

SHOWN = 24
LEAST_AREA = 0.25  # of the nearest mask's. What a label lacks of that may have been lost.


class Doubt(NamedTuple):
    value: float
    clip: Clip
    position: int


def doubt_of(label: np.ndarray, nearest_area: float) -> float:
    """From 0 to 1: the share of the object that is undecided, or seems to be lost."""
    counts, levels = np.bincount(label.ravel(), minlength=256), np.linspace(0, 1, 256)
    area, least = counts @ levels, LEAST_AREA * nearest_area * label.size
    return float((counts @ (levels * (1 - levels)) + max(least - area, 0)) / max(area, least, 1))


def ranked(clips: list[Clip], labels: Path) -> list[Doubt]:
    """Every frame without a mask, the most doubtful first."""
    doubts = [doubt for clip in clips for doubt in _doubts(clip, labels)]
    return sorted(doubts, key=lambda doubt: -doubt.value)


def write_doubts(clips: list[Clip], labels: Path, replace: bool) -> Path | None:
    """The CSV, and the page that is returned. Unless told to replace, it takes free names."""
    if not (doubts := ranked(clips, labels)):
        return None
    stems = (labels / ("doubt" + f"-{number}" * (number > 1)) for number in count(1))
    stem = next(x for x in stems if replace or not any(labels.glob(f"{x.name}.*")))
    rows: tables.Table = [
        [rank, x.clip.name, x.clip.frame_name(x.position), round(x.value, 4)]
        for rank, x in enumerate(doubts, 1)
    ]
    header = ["rank", "sequence", "frame", "doubt"]
    write_text(stem.with_suffix(".csv"), tables.as_csv([header, *rows]))
    # One new mask mends its whole gap, so each gap is shown once.
    gaps: dict[tuple[str, int], Doubt] = {}
    for doubt in doubts:
        if len(gaps) < SHOWN:
            gaps.setdefault(
                (doubt.clip.name, bisect(list(doubt.clip.masks), doubt.position)), doubt
            )
    pictures = list(prefetch(lambda doubt: _shown(doubt, labels), gaps.values()))
    page = stem.with_suffix(".html")
    write_page(page, TEMPLATES / "doubt.html", title="Frames to draw next", pictures=pictures)
    return page


def _doubts(clip: Clip, labels: Path) -> list[Doubt]:
    positions = list(clip.masks)
    areas = {index: mask.read().mean() / 255 for index, mask in clip.masks.items()}

    def judged(index: int) -> Doubt:
        label = map_picture(labels, clip, index)
        return Doubt(doubt_of(label, areas[nearest(positions, index)]), clip, index)

    return list(prefetch(judged, (i for i in range(clip.length) if i not in clip.masks)))


def _shown(doubt: Doubt, labels: Path) -> tuple[str, str]:
    value, clip, index = doubt
    label = map_picture(labels, clip, index)
    overlay = thumbnail(tinted(next(clip.read([index])), label))
    return f"{clip.name}/{clip.map_name(index)}: doubt {value:.2f}", embedded(overlay, "jpeg")
