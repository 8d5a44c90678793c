"""A survey is what `ugpl check` finds in a dataset. It also writes the contact sheet."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from ugpl.data import layouts, splits, stills
from ugpl.data.checks import Inspection, as_clip, inspect, masked_clips
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.splits import Dataset
from ugpl.errors import some
from ugpl.reports import tables
from ugpl.reports.pages import TEMPLATES, embedded, write_page

TITLE = "ugpl check"
PICTURES, PICTURES_OF_A_CLIP, PICTURES_OF_STILLS = 240, 6, 48


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    inspections: list[Inspection]
    diagnostics: Diagnostics

    @staticmethod
    def of(root: Path) -> "Survey":
        diagnostics = Diagnostics()
        if root.is_dir() and stills.holds_stills(root):
            pairs = stills.find_stills(root, diagnostics)
            dataset = splits.unsplit("still images", [as_clip(pairs)] if pairs else [])
            pictures = PICTURES_OF_STILLS
        else:
            dataset = layouts.find_dataset(root, diagnostics)
            pictures = min(max(PICTURES // len(dataset.all), 1), PICTURES_OF_A_CLIP)
        masked_clips(dataset.all, diagnostics)
        if apart := [clip.name for clip in dataset.all if clip.objects]:
            diagnostics.notes.append(
                f"The objects of {some(apart)} have masks on different frames. `ugpl label` "
                "carries each from its own. Training and scoring must merge them, and will refuse."
            )
        return Survey(dataset, inspect(dataset.all, diagnostics, pictures), diagnostics)

    def summary(self) -> list[str]:
        dataset, clips = self.dataset, [inspection.clip for inspection in self.inspections]
        sizes: Counter = sum((inspection.sizes for inspection in self.inspections), Counter())
        empty = sum(not x.area for each in self.inspections for x in each.sketches.values())
        gap = max(map(_longest_gap, self.inspections), default=0)
        return [
            f"Layout: {dataset.layout}",
            f"Sequences: {len(clips)} ({len(dataset.train)} train, {len(dataset.val)} val), "
            f"split by {dataset.split_by}",
            f"Frames: {sum(clip.length for clip in clips)}",
            f"Masks: {sum(len(x.masks) for x in clips)} ({empty} empty)",
            f"Longest gap without a mask: {gap} frames",
            f"Sizes: {_sizes(sizes)}",
            f"Supplied flow: {sum(bool(clip.flow) for clip in clips)} sequences",
        ]

    def table(self) -> tables.Table:
        parts = {part: {x.name for x in getattr(self.dataset, part)} for part in ("train", "val")}
        rows: tables.Table = [
            [
                x.clip.name,
                "+".join(part for part, names in parts.items() if x.clip.name in names)
                or "neither",
                x.clip.length,
                len(x.clip.masks),
                _longest_gap(x),
                _sizes(x.sizes),
            ]
            for x in self.inspections
        ]
        return [["sequence", "split", "frames", "masks", "longest gap", "size"], *rows]

    def write_sheet(self, path: Path) -> None:
        pictures = (
            (f"{x.clip.name} / {x.clip.frame_name(index)}", embedded(picture, "jpeg"))
            for x in self.inspections
            for index, picture in x.pictures.items()
        )
        write_page(
            path,
            TEMPLATES / "check.html",
            title=TITLE,
            summary=self.summary(),
            diagnostics=self.diagnostics,
            pictures=pictures,
            sequences=tables.cells(self.table()),
        )


def _longest_gap(inspection: Inspection) -> int:
    clip = inspection.clip
    edges = [-1, *(index for index in clip.masks if index < clip.length), clip.length]
    return max(after - before - 1 for before, after in pairwise(edges))


def _sizes(sizes: Counter) -> str:
    return some(f"{width}x{height}" for (width, height), _ in sizes.most_common())
