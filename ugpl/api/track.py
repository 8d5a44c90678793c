"""`ugpl label` follows each object with the tracker, and renews only what has changed."""

from dataclasses import replace
from pathlib import Path

from ugpl.config.schema import Settings
from ugpl.data.clips import Clip
from ugpl.errors import UgplError, some
from ugpl.evaluation.protocol import score_folder, withheld_masks
from ugpl.evaluation.scores import Scores
from ugpl.formats import checkpoint, manifest
from ugpl.formats.manifest import Entry
from ugpl.formats.run_record import is_output
from ugpl.inference import outputs
from ugpl.inference.corrections import Sequence
from ugpl.inference.engine import Engine
from ugpl.inference.tracking import Tracking
from ugpl.rendering.extra_outputs import ExtraOutputs
from ugpl.reports.label_pages import write_pages
from ugpl.system.console import progress, say
from ugpl.system.files import remove_partial, require_absent
from ugpl.training.run_data import gather_for_labels
from ugpl.training.tuning import tune
from weights_convert.dinov2 import with_trunk

TUNED = "labeler.safetensors"


def track(
    data: Path,
    engine: Engine,
    out: Path,
    split: str,
    extras: ExtraOutputs,
    every: int = 1,
    trunk: str | None = None,
    tuning: Settings | None = None,
) -> Scores | None:
    """Label a dataset, and score it on what `every` withholds. `tuning` trains a little first."""
    group = engine.group
    with outputs.holding(out, group):
        clips = gather_for_labels(data, split, every).train
        outputs.require_free(out, clips)
        entries = {x.name: Entry("labels", {"footage": x.digest}) for x in clips}
        earlier = outputs.require_same(out, entries)
        sequences = [Sequence(clip.thinned(every), out) for clip in clips]
        if edited := [file for x in sequences for file in x.edited]:
            say(f"Taken as masks, since they were edited: {some(edited)}.")
        group.wait()
        if group.is_main:
            remove_partial(out)
        if tuning is not None:
            engine = _tuned(engine, [x.masked for x in sequences], tuning, trunk, out / TUNED)
        for x in sequences:
            given = outputs.given_frames(x.masked, engine.checkpoint.seen, x.clip)
            entries[x.clip.name] = replace(entries[x.clip.name], given=given)
        if group.is_main:  # until the labels are renewed, what was given before still counts
            both = {k: replace(x, given=_either(x, earlier.get(k))) for k, x in entries.items()}
            manifest.write(out, earlier | both)
        group.wait()
        mine = {clip.name for clip in group.share(clips)}
        _renew(Tracking(engine, trunk), [x for x in sequences if x.clip.name in mine])
        extras.write(group.share(clips), out)
        group.wait()
        if not group.is_main:
            return None
        manifest.write(out, earlier | entries)
        withheld = withheld_masks(clips, entries, every)
        scores = score_folder(out, withheld) if withheld else None
        write_pages(
            out, clips, {x.clip.name: x.each_object() for x in sequences}, scores, str(engine)
        )
        return scores


def is_tuned(out: Path) -> bool:
    """Say whether the folder has a labeler from `--tune`, with which it then goes on."""
    return (out / TUNED).exists() and is_output(out)


def _renew(tracking: Tracking, sequences: list[Sequence]) -> None:
    stale = [x.stale(tracking) for x in sequences]
    count = sum(
        len({x.files[file][1] for file in y}) for x, y in zip(sequences, stale, strict=True)
    )
    if kept := sum(x.clip.length for x in sequences) - count:
        say(f"{kept} frames are labelled already, and {count} are to do.")
    with progress("labels", count) as advance:
        for sequence, files in zip(sequences, stale, strict=True):
            sequence.renew(tracking, files, advance)


def _tuned(
    engine: Engine, clips: list[Clip], given: Settings, trunk: str | None, file: Path
) -> Engine:
    if engine.file == file:
        say(f"{file} is tuned already. Remove it to tune again.")
        return engine
    require_absent(file)
    if engine.group.size > 1 or not engine.backend:
        raise UgplError("--tune runs in one process. Run it without a launcher.")
    start = with_trunk(engine.checkpoint, trunk)
    tune(engine.backend, start, clips, given, file)
    return replace(
        engine, file=file, checkpoint=replace(checkpoint.load(file, "labeler"), trunk=start.trunk)
    )


def _either(entry: Entry, earlier: Entry | None) -> list[str]:
    return sorted({*(entry.given or ()), *((earlier and earlier.given) or ())})
