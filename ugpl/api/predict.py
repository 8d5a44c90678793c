"""`ugpl predict` writes a saliency map for every frame of a video, a folder or a dataset."""

from functools import partial
from pathlib import Path

from ugpl.data import layouts
from ugpl.data.checks import checked
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import Diagnostics, strictly
from ugpl.data.digests import content_digest, footage_listing_digest
from ugpl.data.pairing import with_flow
from ugpl.errors import UgplError, some
from ugpl.formats.manifest import Entry
from ugpl.formats.run_record import read_record
from ugpl.inference import outputs
from ugpl.inference.engine import Engine
from ugpl.inference.maps import write_maps
from ugpl.models.registry import task_of
from ugpl.rendering.extra_outputs import ExtraOutputs


def write_predictions(
    source: Path, engine: Engine, out: Path, flow: Path | None, split: str, extras: ExtraOutputs
) -> None:
    group, task = engine.group, task_of(engine.checkpoint)
    with outputs.holding(out, group):
        with strictly(listed_by_check=False) as diagnostics:
            clips = layouts.find_footage(source, diagnostics).split(split)
            outputs.require_free(out, clips)
            clips = _with_suitable_flow(clips, engine.checkpoint.flow, flow, diagnostics)
        if outputs.begin(out, clips, _entries(clips, engine), group):
            write_maps("maps", clips, out, partial(task.run, engine.predictors(clips)), group)
        extras.write(group.share(clips), out)


def _with_suitable_flow(
    clips: list[Clip], trained_on: str | None, folder: Path | None, diagnostics: Diagnostics
) -> list[Clip]:
    """Check the clips, and give them the flow in `folder`, or else the network's own kind."""
    if folder and not trained_on:
        raise UgplError("This network reads no flow. Drop --flow.")
    if folder or trained_on != "supplied":
        clips = with_flow(clips, folder, diagnostics)
    clips = checked(clips, diagnostics)
    if lacking := some(clip.name for clip in clips if clip.lacks_flow):
        if folder:
            diagnostics.problems.append(
                f"{folder} has no flow for {lacking}. Put it in <sequence>/<frame>.flo or .png."
            )
        elif trained_on == "supplied":
            diagnostics.notes.append(
                f"These weights were trained on supplied flow, but DIS is used for {lacking}. "
                "For the best maps, give the same kind with --flow DIR."
            )
    return clips


def _entries(clips: list[Clip], engine: Engine) -> dict[str, Entry]:
    shared = {"weights": content_digest([engine.file]), "precision": "int8" * engine.int8}
    shared |= {"--fast": "yes"} if engine.fast else {}
    # A checkpoint of version 1 may not say what it saw, but the run that it lies in does.
    run = None if engine.checkpoint.seen else read_record(engine.file.resolve().parent)
    listed = {run.footage.get(name) for name in run.outputs.get("labels", ())} if run else set()
    return {
        clip.name: Entry(
            "maps",
            shared | {"footage": clip.digest, "flow": content_digest(clip.flow.values())},
            trained_on=clip.digest in engine.checkpoint.seen
            or (bool(listed) and footage_listing_digest(clip) in listed),
        )
        for clip in clips
    }
