"""Two folders of maps are compared pixel by pixel, in grey levels."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ugpl.data import names
from ugpl.data.diagnostics import Diagnostics, strictly
from ugpl.data.images import open_image, pixels_of
from ugpl.errors import UgplError, some
from ugpl.system.console import progress
from ugpl.system.threads import prefetch

DEEPEST = 3  # <sequence>/objects/<name>/<frame>.png


class Pair(NamedTuple):
    name: str
    files: tuple[Path, Path]
    largest: int  # or -1, where their sizes differ
    mean: float


@dataclass(frozen=True)
class MapDifferences:
    pairs: list[Pair]  # the worst first
    problems: list[str]

    @staticmethod
    def of(first: Path, second: Path, within: int) -> "MapDifferences":
        with strictly(listed_by_check=False) as diagnostics:
            one, other = (_maps_in(folder, diagnostics) for folder in (first, second))
        shared = [
            (x.relative_to(first).as_posix(), (x, other[k])) for k, x in one.items() if k in other
        ]
        pairs = []
        with progress("compare", len(shared)) as advance:
            for pair in prefetch(lambda x: _compared(*x), shared):
                pairs.append(pair)
                advance()
        problems = [
            f"{folder} lacks {some(lacking)}."
            for folder, own, theirs in ((first, one, other), (second, other, one))
            if (lacking := [key for key in theirs if key not in own])
        ]
        if misfits := [x.name for x in pairs if x.largest < 0]:
            problems.append(f"These maps differ in size: {some(misfits)}.")
        pairs = sorted((x for x in pairs if x.largest >= 0), key=lambda x: (-x.largest, -x.mean))
        if over := [x.name for x in pairs if x.largest > within]:
            problems.append(
                f"{len(over)} of {len(pairs)} maps differ by over {within} of 255: {some(over)}."
            )
        return MapDifferences(pairs, problems)

    def summary(self) -> list[str]:
        if not (pairs := self.pairs):
            return []
        same, mean = sum(not x.largest for x in pairs), sum(x.mean for x in pairs) / len(pairs)
        return [
            f"{same} of {len(pairs)} maps are the same. In grey levels, the largest difference is "
            f"{pairs[0].largest}, and the mean is {mean:.2g}."
        ]


def _maps_in(root: Path, diagnostics: Diagnostics) -> dict[str, Path]:
    """Return each map under its path, in lower case and without its extension."""

    def found(folder: Path, depth: int) -> Iterator[tuple[str, Path]]:
        for path in names.pictures_by_stem(folder, diagnostics).values():
            yield names.folded(path.relative_to(root).with_suffix("").as_posix()), path
        for inner in names.folders(folder) if depth else ():
            if inner.name != "cutouts" or not names.files(folder):  # those are rendered from maps
                yield from found(inner, depth - 1)

    names.require_folder(root)
    if not (maps := dict(found(root, DEEPEST))):
        raise UgplError(
            f"{root} holds no maps, and no run. Give a folder of <sequence>/<frame>.png."
        )
    return maps


def levels_of(path: Path) -> np.ndarray:
    """Return a map as it shows on black, since some tools keep it in the alpha channel."""
    image = open_image(path)
    if not image.has_transparency_data:
        return pixels_of(image, "L")
    grey, alpha = cv2.split(np.asarray(image.convert("RGBA").convert("LA")))
    return cv2.multiply(grey, alpha, scale=1 / 255)


def _compared(name: str, files: tuple[Path, Path]) -> Pair:
    if files[0].read_bytes() == files[1].read_bytes():
        return Pair(name, files, 0, 0.0)
    one, other = map(levels_of, files)
    if one.shape != other.shape:
        return Pair(name, files, -1, 0.0)
    difference = cv2.absdiff(one, other)
    return Pair(name, files, int(difference.max()), cv2.mean(difference)[0])
