"""`ugpl compare` prints these tables, and writes them on one page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2

from ugpl.data.painting import thumbnail
from ugpl.errors import printable
from ugpl.evaluation.map_differences import MapDifferences, Pair, levels_of
from ugpl.evaluation.run_differences import RunDifferences
from ugpl.reports import tables
from ugpl.reports.pages import TEMPLATES, embedded, write_page
from ugpl.reports.plots import curves_plot
from ugpl.reports.tables import Table

TITLE = "ugpl compare"
WORST = 8
Differences = MapDifferences | RunDifferences


def tables_of(found: Differences, names: Sequence[str]) -> list[Table]:
    both: list[list[Any]]
    if isinstance(found, MapDifferences):
        rows = ([x.name, x.largest, x.mean] for x in _worst(found))
        both = [[["worst maps", "largest", "mean"], *rows]]
    else:
        both = [
            [["setting", *names], *([key, *map(str, x)] for key, x in found.settings().items())],
            [["score", *names], *([name, *x] for name, x in found.scores().items())],
        ]
    return [table for table in both if len(table) > 1]


def write_differences(path: Path, found: Differences, names: Sequence[str]) -> None:
    names, plots, strips = [printable(x) for x in names], {}, {}
    if isinstance(found, MapDifferences):
        strips = {printable(x.name): _strip(x, names) for x in _worst(found)}
    else:
        runs = dict(zip(names, (found.first, found.second), strict=True))
        for stage in found.stages:
            plots[stage] = curves_plot({k: x.losses(stage) for k, x in runs.items()}, stage, "loss")
    write_page(
        path,
        TEMPLATES / "differences.html",
        title=TITLE,
        names=names,
        problems=list(map(printable, found.problems)),
        summary=list(map(printable, found.summary())),
        tables=list(map(tables.cells, tables_of(found, names))),
        plots=plots,
        strips=strips,
    )


def _worst(found: MapDifferences) -> list[Pair]:
    return [pair for pair in found.pairs[:WORST] if pair.largest]


def _strip(pair: Pair, names: Sequence[str]) -> list[tuple[str, str]]:
    one, other = map(levels_of, pair.files)
    difference = cv2.convertScaleAbs(cv2.absdiff(one, other), alpha=255 / pair.largest)
    captions = *names, f"their difference, with white for {pair.largest}"
    pictures = (embedded(thumbnail(x), "jpeg") for x in (one, other, difference))
    return list(zip(captions, pictures, strict=True))
