"""This module writes a run's `report.html`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ugpl.data.clips import Clip, nearest
from ugpl.data.painting import thumbnail
from ugpl.evaluation.scores import MEASURES, Scores
from ugpl.formats.log import VALIDATION, curve
from ugpl.models.task import Arrays
from ugpl.reports import tables
from ugpl.reports.comparison import curve_plots
from ugpl.reports.pages import TEMPLATES, embedded, write_page
from ugpl.reports.plots import curves_plot

STRIPS = 8
TITLES = {"labels": "Pseudo labels", "maps": "Saliency maps"}
ABOUT = {"labels": "Training frames that had no mask to learn from.", "maps": "Validation frames."}
LEGENDS = {
    "uncertain pixels": "White marks the pixels that UADDM finds uncertain, against the withheld "
    "mask or else the label.",
    "confidence": "The confidence is white where the discriminator trusts the label.",
}


@dataclass(frozen=True)
class Subject:
    """The subject of a report's section is the labels or the maps."""

    clips: list[Clip]
    pictures: Callable[[Clip, int], Arrays]
    scores: Scores | None
    about: str = ""
    doubted: Mapping[str, int] = field(default_factory=dict)  # sequences' frames, the worst first


def write_report(
    path: Path,
    about: str,
    log: list[dict],
    losses: Mapping[str, list[str]],
    subjects: Mapping[str, Subject],
) -> None:
    scored = {TITLES[name]: x.scores for name, x in subjects.items() if x.scores}
    header, *rows = tables.by_dataset(scored)
    table = [["dataset", "output", *header[2:]], *rows] if rows else []
    stages = dict.fromkeys(row["stage"] for row in log)
    write_page(
        path,
        TEMPLATES / "run.html",
        title="ugpl run",
        about=about,
        scores=tables.cells(table),
        losses={stage: _loss_plot(stage, log, losses[stage]) for stage in stages},
        validation={x: _validation_plot(x, log) for x in stages if curve(log, x, "val_s")},
        sections=[_section(name, subject) for name, subject in subjects.items()],
    )


def _loss_plot(stage: str, log: list[dict], losses: list[str]) -> str:
    return curves_plot({name: curve(log, stage, name) for name in losses}, stage, "loss")


def _validation_plot(stage: str, log: list[dict]) -> str:
    curves = {MEASURES[name]: curve(log, stage, key) for key, name in VALIDATION.items()}
    return curves_plot(curves, stage, "score")


def _section(name: str, subject: Subject) -> dict:
    scores, clips = subject.scores, {clip.name: clip for clip in subject.clips}
    about = subject.about or ABOUT[name]
    section: dict = {"title": TITLES[name], "about": about, "sequences": [], "curves": []}
    if scores:
        shown = [(x, scores.sequences[x].worst or 0) for x in scores.worst_first()[:STRIPS]]
        methods = {TITLES[name]: scores}
        section |= {
            "about": f"{about} The worst sequences come first, each at its worst frame.",
            "sequences": [row[1:2] + row[3:] for row in tables.cells(tables.by_sequence(methods))],
            "curves": [
                embedded(plot, "svg+xml")
                for dataset in scores.datasets
                for plot in curve_plots(methods, dataset).values()
            ],
        }
    elif subject.doubted:
        shown = list(subject.doubted.items())[:STRIPS]
        section["about"] += " The most doubtful sequences come first, each at its worst frame."
    else:
        shown = [(x.name, _farthest_from_a_mask(x)) for x in subject.clips[:STRIPS]]
    strips = [
        {
            "name": clip,
            "about": f"frame {clips[clip].frame_name(index)}"
            + (f"; the sequence has {scores.sequences[clip]}" if scores else ""),
            "pictures": {
                caption: embedded(thumbnail(picture), "jpeg")
                for caption, picture in subject.pictures(clips[clip], index).items()
            },
        }
        for clip, index in shown
    ]
    captions = " ".join(caption for strip in strips for caption in strip["pictures"])
    section["about"] += "".join(f" {x}" for word, x in LEGENDS.items() if word in captions)
    return section | {"strips": strips}


def _farthest_from_a_mask(clip: Clip) -> int:
    if not (positions := list(clip.masks)):
        return clip.length // 2
    return int(np.argmax([abs(nearest(positions, i) - i) for i in range(clip.length)]))
