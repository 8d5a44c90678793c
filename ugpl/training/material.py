"""The clips and stills of one run, found and checked."""

from dataclasses import dataclass, replace
from pathlib import Path

from ugpl.config import Config
from ugpl.console import say
from ugpl.data.checks import check_stills, checked
from ugpl.data.clips import Clip
from ugpl.data.layouts import Still, find_dataset, find_stills, require_distinct
from ugpl.errors import UgplError, some
from ugpl.training.run_folder import data_digest


@dataclass(frozen=True)
class Material:
    train: list[Clip]  # with all their masks: `Clip.thinned` gives what training may see
    val: list[Clip]
    stills: list[Still]

    @property
    def flow(self) -> str:
        return "supplied" if any(clip.flow for clip in self.train + self.val) else "dis"

    def digest(self, config: Config) -> str:
        return data_digest(self.train + self.val, self.stills, [Path(path) for path in config.init])


def gather(config: Config) -> Material:
    """All that `ugpl train` reads."""
    datasets = [find_dataset(Path(root)) for root in config.data]
    train = [clip for dataset in datasets for clip in dataset.train]
    if config.val:
        val = [clip for root in config.val for clip in find_dataset(Path(root)).split("val")]
    else:
        val = [clip for dataset in datasets for clip in dataset.val]
    require_distinct(train)
    require_distinct(val)
    stills = find_stills(Path(config.stills)) if config.stills else []
    train = with_masks(train)

    unique = {clip.source: clip for clip in train + val}
    done = dict(zip(unique, checked(list(unique.values())), strict=True))
    lacking = [clip.name for clip in done.values() if not clip.flow and clip.length > 1]
    if lacking and any(clip.flow for clip in done.values()):
        raise UgplError(
            f"Flow is supplied for some clips, but not for {some(lacking)}. "
            "Supply it for all, or remove flow/ to have it computed."
        )
    if stills:
        check_stills(stills)
    return Material(
        [done[clip.source] for clip in train], [done[clip.source] for clip in val], stills
    )


def gather_for_labels(root: Path, split: str) -> Material:
    """All that `ugpl label` reads. The labeler uses no flow."""
    dataset = find_dataset(root)
    clips = dataset.split(split)
    if len(clips) < len(dataset.all):
        say(
            f"Labelling the {len(clips)} {split} sequences. "
            f"--split all takes all {len(dataset.all)}."
        )
    return Material(checked([replace(clip, flow={}) for clip in with_masks(clips)]), [], [])


def with_masks(clips: list[Clip]) -> list[Clip]:
    if not any(clip.masks for clip in clips):
        raise UgplError("No sequence of this split has masks. Add some, or mend the split lists.")
    if bare := [clip.name for clip in clips if not clip.masks]:
        say(f"Left out of training and labelling, with no masks: {some(bare, limit=20)}.")
    return [clip for clip in clips if clip.masks]
