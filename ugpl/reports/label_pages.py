"""The tracker's folder has a ranking by doubt, the frames to draw next, and a report."""

from collections.abc import Mapping
from pathlib import Path

from ugpl.data.clips import Clip, nearest
from ugpl.data.painting import tinted
from ugpl.errors import some
from ugpl.evaluation.scores import Scores
from ugpl.formats.ledger import Ledger, Line
from ugpl.models.task import Arrays
from ugpl.reports import doubt
from ugpl.reports.run_report import Subject, write_report
from ugpl.system.console import say
from ugpl.system.files import first_free, write_json, write_text

KIND = "pages"
ABOUT = "Each object has a tint of its own."


def write_pages(
    out: Path,
    clips: list[Clip],
    objects: Mapping[str, list[Clip]],
    scores: Scores | None,
    engine: str,
) -> None:
    """`objects` has a clip for each object of each sequence. `clips` have any withheld masks."""

    def pictures(clip: Clip, index: int) -> Arrays:
        each = objects[clip.name]
        near = nearest(sorted({i for x in each for i in x.masks}), index)
        frames = dict(clip.read_numbered(sorted({index, near})))
        shown = {
            f"the nearest mask, {clip.frame_name(near)}": tinted(
                frames[near], *(x.read_map(out, near) for x in each)
            ),
            "frame": frames[index],
            "overlay": tinted(frames[index], *(x.read_map(out, index) for x in each)),
            "label": clip.read_map(out, index),
        }
        return shown | (
            {"withheld mask": clip.masks[index].read()} if scores and index in clip.masks else {}
        )

    ledger = Ledger(out)
    doubts = doubt.ranked([x for each in objects.values() for x in each], out)

    def free(stem: str, *suffixes: str) -> list[str]:
        """A page that the user has changed keeps its name, and the new one takes the next."""
        found = first_free(
            out / stem, lambda x: bool(ledger.foreign(KIND, [x.name + y for y in suffixes]))
        )
        return [found.name + x for x in suffixes]

    (report,), ranking = free("report", ".html"), free("doubt", ".csv", ".html") * bool(doubts)
    scored = free("scores", ".json") * bool(scores)
    masks = sum(len({i for x in each for i in x.masks}) for each in objects.values())
    about = (
        f"The tracker, last run in {engine}. It followed {sum(map(len, objects.values()))} objects "
        f"from {masks} masked frames, through {sum(x.length for x in clips)} frames of "
        f"{some((x.name for x in clips), 8)}."
    )
    worst: dict[str, int] = {}
    for x in doubts:
        worst.setdefault(x.sequence, x.position)
    with ledger.renewing(dict.fromkeys([report, *ranking, *scored], Line(KIND, "", []))) as scratch:
        write_report(
            scratch / report,
            about,
            [],
            {},
            {"labels": Subject(clips, pictures, scores, ABOUT, worst)},
        )
        if scores:
            write_json(scratch / scored[0], {"labels": scores.as_json()})
        if ranking:
            write_text(scratch / ranking[0], doubt.as_csv(doubts))
            doubt.write_doubt_page(scratch / ranking[1], doubts, out)
    ledger.remove(KIND, set(ledger.names(KIND)) - {report, *ranking, *scored})
    if ranking:
        say(f"The frames that most need a mask are in {out / ranking[1]}")
