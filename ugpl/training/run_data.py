"""This module finds and checks the clips, stills and labels of one run."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ugpl.config.schema import Config
from ugpl.data import pairing
from ugpl.data.checks import as_clip, checked, inspect, masked_clips
from ugpl.data.clips import Clip, distinct
from ugpl.data.diagnostics import Diagnostics, strictly
from ugpl.data.labels import Labels, find_labels
from ugpl.data.layouts import find_dataset
from ugpl.data.mask_folders import unmergeable
from ugpl.data.stills import Still, find_stills
from ugpl.errors import UgplError, some
from ugpl.formats.checkpoint import Seen, all_seen


@dataclass(frozen=True)
class TrainingData:
    train: list[Clip]  # with all their masks: `Clip.thinned` gives what training may see
    val: list[Clip]
    stills: list[Still]
    labels: dict[str, Labels] = field(default_factory=dict)  # supplied, in place of the labeler's

    @property
    def flow(self) -> str:
        return "supplied" if any(clip.flow for clip in self.train + self.val) else "dis"

    def seen(self, every: int) -> Seen:
        """Return what a network that is trained on this learns from."""
        return all_seen(*({x.digest: list(x.thinned(every).masks)} for x in self.train))


def gather(config: Config) -> TrainingData:
    """Find and check all that `ugpl train` reads."""
    places = (*config.data, *config.sparse, *config.val, config.stills, config.flow, config.labels)
    if missing := [x for x in dict.fromkeys(places) if x and not Path(x).exists()]:
        verb = "do" if missing[1:] else "does"
        raise UgplError(
            f"{', '.join(missing)} {verb} not exist. Check the path: docs/data.md says where each "
            "benchmark is published."
        )
    with strictly() as diagnostics:
        train, val = _splits(config, diagnostics)
        diagnostics.problems += [unmergeable(x, "for training") for x in train + val if x.objects]
        stills = find_stills(Path(config.stills), diagnostics) if config.stills else []
        seen = inspect(list({clip.source: clip for clip in val + train}.values()), diagnostics)
        found = {x.clip.source: x.clip for x in seen}
        train, val = (
            [replace(x, length=found[x.source].length, digest=found[x.source].digest) for x in part]
            for part in (train, val)
        )
        lacking = dict.fromkeys(clip.name for clip in train + val if clip.lacks_flow)
        if lacking and (config.flow or any(clip.flow for clip in train + val)):
            diagnostics.problems.append(
                f"Flow is supplied, but not for {some(lacking)}. "
                "Supply it for all clips, or for none to have it computed."
            )
        if stills:
            checked([as_clip(stills)], diagnostics)
        labels = {}
        if config.labels and not diagnostics.problems:
            sizes = {x.clip.source: set(x.sizes) for x in seen}
            labels = find_labels(Path(config.labels), train, config.every, sizes, diagnostics)
    return TrainingData(train, val, stills, labels)


def gather_for_labels(root: Path, split: str, every: int = 1) -> TrainingData:
    """Find and check all that `ugpl label` reads. The labeler uses no flow."""
    with strictly() as diagnostics:
        dataset = find_dataset(root, diagnostics)
        clips = dataset.split(split)
        if len(clips) < len(dataset.all):
            diagnostics.notes.append(
                f"Labelling the {len(clips)} {split} sequences. "
                f"--split all takes all {len(dataset.all)}."
            )
        if every > 1:
            diagnostics.problems += [unmergeable(x, "for --every") for x in clips if x.objects]
        clips = checked([replace(x, flow={}) for x in _with_masks(clips, diagnostics)], diagnostics)
    return TrainingData(clips, [], [])


def _splits(config: Config, diagnostics: Diagnostics) -> tuple[list[Clip], list[Clip]]:
    roots = dict.fromkeys(config.data + config.sparse + config.val)
    datasets = {root: find_dataset(Path(root), diagnostics) for root in roots}
    trained = dict.fromkeys(config.data + config.sparse)
    train = [
        replace(clip.thinned(config.sparse_every), sparse=True) if root in config.sparse else clip
        for root in trained
        for clip in datasets[root].train
    ]
    if config.val:
        val = [clip for root in dict.fromkeys(config.val) for clip in datasets[root].split("val")]
    else:
        val = [clip for root in trained for clip in datasets[root].val]
    # Supplied labels stand in for masks, so a clip may then have none.
    train, val = distinct(_with_masks(train, diagnostics, bool(config.labels))), distinct(val)
    if config.flow:
        train, val = (
            pairing.with_flow(part, Path(config.flow), diagnostics) for part in (train, val)
        )
    return train, val


def _with_masks(clips: list[Clip], diagnostics: Diagnostics, keep_all: bool = False) -> list[Clip]:
    if not any(clip.masks for clip in clips):
        raise UgplError("No sequence of this split has masks. Add some, or mend the split lists.")
    return clips if keep_all else masked_clips(clips, diagnostics)
