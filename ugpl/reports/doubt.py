"""Doubt ranks the frames that most need a mask, from the labels alone."""

from bisect import bisect
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ugpl.data.clips import Clip, nearest
from ugpl.data.painting import thumbnail, tinted
from ugpl.reports import tables
from ugpl.reports.pages import TEMPLATES, embedded, write_page
from ugpl.system.files import encoded, first_free, write_text
from ugpl.system.threads import prefetch

SHOWN = 24
LEAST_AREA = 0.25  # of the nearest mask's. What a label lacks of that may have been lost.


class Doubt(NamedTuple):
    value: float
    clip: Clip
    position: int


def doubt_of(label: np.ndarray, nearest_area: float) -> float:
    """Return the share of the object that is undecided or seems to be lost, from 0 to 1."""
    counts, levels = np.bincount(label.ravel(), minlength=256), np.linspace(0, 1, 256)
    area, least = counts @ levels, LEAST_AREA * nearest_area * label.size
    return float((counts @ (levels * (1 - levels)) + max(least - area, 0)) / max(area, least, 1))


def ranked(clips: list[Clip], labels: Path) -> list[Doubt]:
    """Return every frame without a mask, the most doubtful first."""
    doubts = [doubt for clip in clips for doubt in _doubts(clip, labels)]
    return sorted(doubts, key=lambda doubt: -doubt.value)


def write_doubts(clips: list[Clip], labels: Path) -> Path | None:
    """Write the CSV and the page, and return the page.

    Files with another ranking are left alone.
    """
    if not (doubts := ranked(clips, labels)):
        return None
    rows: tables.Table = [
        [rank, x.clip.name, x.clip.frame_name(x.position), round(x.value, 4)]
        for rank, x in enumerate(doubts, 1)
    ]
    ranking = tables.as_csv([["rank", "sequence", "frame", "doubt"], *rows])

    def is_taken(stem: Path) -> bool:
        table = stem.with_suffix(".csv")
        same = table.is_file() and table.read_bytes() == encoded(ranking)
        return not same and any(labels.glob(f"{stem.name}.*"))

    stem = first_free(labels / "doubt", is_taken)
    write_text(stem.with_suffix(".csv"), ranking)
    if (page := stem.with_suffix(".html")).exists():
        return page
    # One new mask mends its whole gap, so each gap is shown once.
    gaps: dict[tuple[str, int], Doubt] = {}
    for doubt in doubts:
        if len(gaps) < SHOWN:
            gaps.setdefault(
                (doubt.clip.name, bisect(list(doubt.clip.masks), doubt.position)), doubt
            )
    pictures = list(prefetch(lambda doubt: _shown(doubt, labels), gaps.values()))
    write_page(page, TEMPLATES / "doubt.html", title="Frames to draw next", pictures=pictures)
    return page


def _doubts(clip: Clip, labels: Path) -> list[Doubt]:
    positions = list(clip.masks)
    areas = {index: mask.read().mean() / 255 for index, mask in clip.masks.items()}

    def judged(index: int) -> Doubt:
        label = clip.read_map(labels, index)
        return Doubt(doubt_of(label, areas[nearest(positions, index)]), clip, index)

    return list(prefetch(judged, (i for i in range(clip.length) if i not in clip.masks)))


def _shown(doubt: Doubt, labels: Path) -> tuple[str, str]:
    value, clip, index = doubt
    label = clip.read_map(labels, index)
    overlay = thumbnail(tinted(next(clip.read([index])), label))
    name = clip.mask_name(index) or f"frame {index}, which ugpl.yaml's numbering cannot name"
    return f"{clip.name}/{name}: doubt {value:.2f}", embedded(overlay, "jpeg")
