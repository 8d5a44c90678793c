"""The clips, stills and labels of one run, found and checked."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ugpl.checkpoint import Seen, all_seen
from ugpl.config import Config
from ugpl.data import pairing
from ugpl.data.checks import as_clip, checked, inspect
from ugpl.data.clips import Clip, distinct
from ugpl.data.conventions import ConventionsFile
from ugpl.data.digests import content_digest, footage_listing_digest, listing_digest
from ugpl.data.findings import Findings, strictly
from ugpl.data.labels import Labels, find_labels
from ugpl.data.layouts import find_dataset
from ugpl.data.mask_folders import unmergeable
from ugpl.data.stills import Still, find_stills
from ugpl.errors import UgplError, some

STILLS, STARTS = "the stills", "--init or --labels"


class Digest(NamedTuple):
    """What tells one run's data from another's."""

    whole: str  # of the masks, and of the other files' names and sizes
    parts: dict[str, str]  # the same of each clip and so on, to name the one that changed
    footage: dict[str, str]  # the same of each clip, without its masks
    content: dict[str, str]  # of the bytes of each part's pictures and flow


@dataclass(frozen=True)
class Material:
    train: list[Clip]  # with all their masks: `Clip.thinned` gives what training may see
    val: list[Clip]
    stills: list[Still]
    labels: dict[str, Labels] = field(default_factory=dict)  # supplied, in place of the labeler's

    @property
    def flow(self) -> str:
        return "supplied" if any(clip.flow for clip in self.train + self.val) else "dis"

    def seen(self, every: int) -> Seen:
        """What a network that is trained on this learns from."""
        return all_seen(*({x.digest: list(x.thinned(every).masks)} for x in self.train))

    def digest(self, config: Config) -> Digest:
        clips, starts = self.train + self.val, list(map(Path, config.init))
        starts += [x for each in self.labels.values() for m in each.files.values() for x in m.files]
        if config.labels and (stated := ConventionsFile(Path(config.labels)).path).exists():
            starts.append(stated)
        parts = {STILLS: listing_digest(stills=self.stills), STARTS: listing_digest(files=starts)}
        content = {STILLS: content_digest(image for image, _ in self.stills)}
        for clip in clips:
            parts[f"sequence {clip.name}"] = listing_digest([clip])
            content[f"sequence {clip.name}"] = clip.digest + content_digest(clip.flow.values())
        footage = {clip.name: footage_listing_digest(clip) for clip in clips}
        return Digest(listing_digest(clips, self.stills, starts), parts, footage, content)


def gather(config: Config) -> Material:
    """All that `ugpl train` reads."""
    places = (*config.data, *config.sparse, *config.val, config.stills, config.flow, config.labels)
    if missing := [x for x in dict.fromkeys(places) if x and not Path(x).exists()]:
        verb = "do" if missing[1:] else "does"
        raise UgplError(
            f"{', '.join(missing)} {verb} not exist. Check the path: docs/data.md says where each "
            "benchmark is published."
        )
    with strictly() as findings:
        train, val = _splits(config, findings)
        findings.problems += [unmergeable(x, "for training") for x in train + val if x.objects]
        stills = find_stills(Path(config.stills), findings) if config.stills else []
        seen = inspect(list({clip.source: clip for clip in val + train}.values()), findings)
        found = {x.clip.source: x.clip for x in seen}
        train, val = (
            [replace(x, length=found[x.source].length, digest=found[x.source].digest) for x in part]
            for part in (train, val)
        )
        lacking = dict.fromkeys(clip.name for clip in train + val if clip.lacks_flow)
        if lacking and (config.flow or any(clip.flow for clip in train + val)):
            findings.problems.append(
                f"Flow is supplied, but not for {some(lacking)}. "
                "Supply it for all clips, or for none to have it computed."
            )
        if stills:
            checked([as_clip(stills)], findings)
        labels = {}
        if config.labels and not findings.problems:
            sizes = {x.clip.source: set(x.sizes) for x in seen}
            labels = find_labels(Path(config.labels), train, config.every, sizes, findings)
    return Material(train, val, stills, labels)


def gather_for_labels(root: Path, split: str, every: int = 1) -> Material:
    """All that `ugpl label` reads. The labeler uses no flow."""
    with strictly() as findings:
        dataset = find_dataset(root, findings)
        clips = dataset.split(split)
        if len(clips) < len(dataset.all):
            findings.notes.append(
                f"Labelling the {len(clips)} {split} sequences. "
                f"--split all takes all {len(dataset.all)}."
            )
        if every > 1:
            findings.problems += [unmergeable(x, "for --every") for x in clips if x.objects]
        clips = checked([replace(x, flow={}) for x in _with_masks(clips, findings)], findings)
    return Material(clips, [], [])


def _splits(config: Config, findings: Findings) -> tuple[list[Clip], list[Clip]]:
    roots = dict.fromkeys(config.data + config.sparse + config.val)
    datasets = {root: find_dataset(Path(root), findings) for root in roots}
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
    train, val = distinct(train if config.labels else _with_masks(train, findings)), distinct(val)
    if not any(clip.masks for clip in train):
        raise UgplError("No training sequence has masks. Add some, or mend the split lists.")
    if config.flow:
        train, val = (pairing.with_flow(part, Path(config.flow), findings) for part in (train, val))
    return train, val


def _with_masks(clips: list[Clip], findings: Findings) -> list[Clip]:
    if not any(clip.masks for clip in clips):
        raise UgplError("No sequence of this split has masks. Add some, or mend the split lists.")
    if bare := [clip.name for clip in clips if not clip.masks]:
        findings.notes.append(
            f"Left out of training and labelling, with no masks: {some(bare, 20)}."
        )
    return [clip for clip in clips if clip.masks]
