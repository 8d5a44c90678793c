"""`ugpl label` spreads a dataset's masks to every frame, with a new labeler or a given one."""

from dataclasses import replace
from pathlib import Path

from ugpl.backends.backend import Backend
from ugpl.config.schema import Config
from ugpl.data.cache import clear_cache
from ugpl.data.clips import Clip
from ugpl.data.digests import content_digest, listing_digest
from ugpl.evaluation.protocol import score_folder, withheld_masks
from ugpl.evaluation.scores import Scores
from ugpl.formats import checkpoint
from ugpl.formats.manifest import Entry
from ugpl.inference import outputs
from ugpl.inference.engine import Engine
from ugpl.inference.labelling import labelling
from ugpl.inference.maps import write_maps
from ugpl.models.registry import CACHED
from ugpl.rendering.extra_outputs import ExtraOutputs
from ugpl.reports.doubt import ranked, write_doubts
from ugpl.system.console import say
from ugpl.training.run_data import gather_for_labels
from ugpl.training.run_folder import RunFolder
from ugpl.training.schedule import shortened
from ugpl.training.stages import run_stages
from ugpl.training.starts import Starts, read_starts


def train_and_label(
    config: Config, out: Path, backend: Backend, split: str, extras: ExtraOutputs
) -> Scores | None:
    """Train a labeler on a dataset's own masks, then label it. `config.every` withholds some."""
    run, group = RunFolder(out, "label", config), backend.group
    run.require_ours()
    data = gather_for_labels(Path(config.data[0]), split, config.every)
    starts = read_starts(config, backend, ("labeler",))
    with run.claim(data, group):
        if earlier := run.rounds.last_labeler():
            say(f"Going on from {earlier}, for a third of the steps.")
            labeler = checkpoint.load(earlier, "labeler")
            starts = Starts.of(labeler)
            run.config = replace(config, labeler=shortened(config.labeler, 3))
        else:
            say(f"No --weights were given: training a {config.model} labeler on these masks first.")
        scores = run_stages(backend, run, data, starts, until="labels")
        extras.write(group.share(data.train), out)
        if group.is_main:
            clear_cache(run.cache, [clip.name for clip in data.train], CACHED)
            _rank_frames([x.thinned(config.every) for x in data.train], out)
    return scores.get("labels")


def write_labels(
    config: Config, engine: Engine, out: Path, split: str, extras: ExtraOutputs
) -> Scores | None:
    """Label a dataset with a trained labeler, and score it on what `config.every` withholds."""
    labeler, weights, backend = engine.checkpoint, engine.file, engine.backend
    assert backend
    group, every = backend.group, config.every
    with outputs.holding(out, group):
        clips = gather_for_labels(Path(config.data[0]), split, every).train
        outputs.require_free(out, clips)
        given, digest = [clip.thinned(every) for clip in clips], content_digest([weights])
        entries = {
            clip.name: Entry(
                "labels",
                {"weights": digest, "footage": clip.digest, "masks": listing_digest([clip])},
                outputs.given_frames(clip, labeler.seen),
            )
            for clip in given
        }
        outputs.begin(out, clips, entries, group)
        write_maps("labels", given, out, labelling(backend, labeler), group)
        extras.write(group.share(clips), out)
        if group.is_main:
            _rank_frames(given, out)
        withheld = withheld_masks(clips, entries, every) if group.is_main else []
        return score_folder(out, withheld) if withheld else None


def _rank_frames(clips: list[Clip], labels: Path) -> None:
    if page := write_doubts(ranked(clips, labels), labels):
        say(f"The frames that most need a mask are in {page}")
