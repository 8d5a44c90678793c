"""Doubt ranks the frames that most need a mask, from the labels alone."""

import io
import os
from bisect import bisect
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import cv2
import numpy as np
from PIL import Image

from ugpl.data import video
from ugpl.data.clips import Clip, nearest
from ugpl.data.painting import thumbnail, tinted
from ugpl.reports import tables
from ugpl.reports.pages import TEMPLATES, embedded, write_page
from ugpl.system.files import encoded, first_free, write_text
from ugpl.system.threads import prefetch

SHOWN = 24
MOST_PIXELS = 25e6  # of the frames that the page holds at full size, after which it takes no more
OVERLAY, AROUND = "overlay.mp4", 12  # frames that it plays on each side of a doubtful one
LEAST_AREA = 0.25  # of the nearest mask's. What a label lacks of that may have been lost.


class Doubt(NamedTuple):
    value: float
    clip: Clip  # named after the folder that its labels are in, which may be one object's
    position: int

    @property
    def sequence(self) -> str:
        return self.clip.name.split("/")[0]


def doubt_of(label: np.ndarray, nearest_area: float) -> float:
    """Return the share of the object that is undecided or seems to be lost, from 0 to 1."""
    counts, levels = (
        cv2.calcHist([label], [0], None, [256], [0, 256]).ravel(),
        np.linspace(0, 1, 256),
    )
    area, least = counts @ levels, LEAST_AREA * nearest_area * label.size
    return float((counts @ (levels * (1 - levels)) + max(least - area, 0)) / max(area, least, 1))


def ranked(clips: list[Clip], labels: Path) -> list[Doubt]:
    """Return every frame without a mask, the most doubtful first."""
    doubts = [doubt for clip in clips for doubt in _doubts(clip, labels)]
    return sorted(doubts, key=lambda doubt: -doubt.value)


def write_doubts(doubts: list[Doubt], labels: Path) -> Path | None:
    """Write the CSV and the page, and return the page.

    Files with another ranking are left alone.
    """
    if not doubts:
        return None
    ranking = as_csv(doubts)

    def is_taken(stem: Path) -> bool:
        table = stem.with_suffix(".csv")
        same = table.is_file() and table.read_bytes() == encoded(ranking)
        return not same and any(labels.glob(f"{stem.name}.*"))

    stem = first_free(labels / "doubt", is_taken)
    write_text(stem.with_suffix(".csv"), ranking)
    if not (page := stem.with_suffix(".html")).exists():
        write_doubt_page(page, doubts, labels)
    return page


def as_csv(doubts: list[Doubt]) -> str:
    """Rank each frame by its most doubtful object."""
    worst: dict[tuple[str, str], float] = {}
    for x in doubts:
        worst.setdefault((x.sequence, x.clip.frame_name(x.position)), x.value)
    rows: tables.Table = [[rank, *x, round(worst[x], 4)] for rank, x in enumerate(worst, 1)]
    return tables.as_csv([["rank", "sequence", "frame", "doubt"], *rows])


def write_doubt_page(page: Path, doubts: list[Doubt], labels: Path) -> None:
    """One new mask mends its whole gap, so each gap is shown once."""
    gaps: dict[tuple[str, int], Doubt] = {}
    positions = {x.clip.name: list(x.clip.masks) for x in {x.clip.name: x for x in doubts}.values()}
    for doubt in doubts:
        gaps.setdefault(
            (doubt.clip.name, bisect(positions[doubt.clip.name], doubt.position)), doubt
        )
    chosen, pixels = [], 0
    for doubt in islice(gaps.values(), SHOWN):
        if pixels < MOST_PIXELS:
            chosen.append(doubt)
            pixels += doubt.clip.read_map(labels, doubt.position).size
    cards: dict[tuple, dict] = {}
    for sequence in dict.fromkeys(x.sequence for x in chosen):
        own = [x for x in chosen if x.sequence == sequence]
        frames = own[0].clip.read_numbered(sorted({x.position for x in own}))
        times = video.frame_times(x) if (x := labels / sequence / OVERLAY).is_file() else []
        pairs = ((x, frame) for index, frame in frames for x in own if x.position == index)
        cards |= dict(prefetch(partial(_card, labels, times), pairs))
    shown = [cards[x.clip.name, x.position] for x in chosen]
    write_page(page, TEMPLATES / "doubt.html", title="Frames to draw next", cards=shown)


def _doubts(clip: Clip, labels: Path) -> list[Doubt]:
    positions = list(clip.masks)
    areas = {index: mask.read().mean() / 255 for index, mask in clip.masks.items()}

    def judged(index: int) -> Doubt:
        label = clip.read_map(labels, index)
        return Doubt(doubt_of(label, areas[nearest(positions, index)]), clip, index)

    return list(prefetch(judged, (i for i in range(clip.length) if i not in clip.masks)))


def _card(labels: Path, times: list[float], pair: tuple[Doubt, np.ndarray]) -> tuple[tuple, dict]:
    doubt, frame = pair
    (value, clip, index), whole = doubt, io.BytesIO()
    Image.fromarray(frame).save(whole, "PNG", compress_level=2)
    name, owner = clip.mask_name(index), [unquote(x) for x in clip.name.split("/")[2:]]
    shown = name or f"frame {index}, which ugpl.yaml's numbering cannot name"
    around = times[max(index - AROUND, 0) : index + AROUND + 1]
    overlay = quote(os.fsencode(f"{doubt.sequence}/{OVERLAY}"))
    return (clip.name, index), {
        "caption": ", ".join([f"{doubt.sequence}/{shown}", *owner]) + f": doubt {value:.2f}",
        "picture": embedded(thumbnail(tinted(frame, clip.read_map(labels, index))), "jpeg"),
        "name": name,
        "frame": embedded(whole.getvalue(), "png"),
        "label": quote(os.fsencode(f"{clip.name}/{clip.map_name(index)}")),
        "video": around and f"{overlay}#t={around[0]:.3f},{around[-1]:.3f}",
    }
