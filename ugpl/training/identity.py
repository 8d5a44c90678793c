"""Two runs are the same if they have the same settings and the same data, wherever it lies."""

from dataclasses import asdict
from pathlib import Path

from ugpl.config.loading import flatten
from ugpl.config.schema import PATHS, Config, Settings
from ugpl.data.conventions import ConventionsFile
from ugpl.data.digests import content_digest, footage_listing_digest, listing_digest
from ugpl.errors import some
from ugpl.formats.run_record import RunRecord
from ugpl.training.run_data import TrainingData

STILLS, STARTS = "the stills", "--init or --labels"  # the parts of the data beside its clips


def identity_of(command: str, config: Config) -> Settings:
    return {"command": command} | {
        k: x for k, x in flatten(asdict(config)).items() if k not in PATHS
    }


def record_of(command: str, config: Config, data: TrainingData) -> RunRecord:
    clips, starts = data.train + data.val, list(map(Path, config.init))
    starts += [x for each in data.labels.values() for m in each.files.values() for x in m.files]
    if config.labels and (stated := ConventionsFile(Path(config.labels)).path).exists():
        starts.append(stated)
    parts = {STILLS: listing_digest(stills=data.stills), STARTS: listing_digest(files=starts)}
    content = {STILLS: content_digest(image for image, _ in data.stills)}
    for clip in clips:
        parts[f"sequence {clip.name}"] = listing_digest([clip])
        content[f"sequence {clip.name}"] = clip.digest + content_digest(clip.flow.values())
    footage = {clip.name: footage_listing_digest(clip) for clip in clips}
    whole, paths = (
        listing_digest(clips, data.stills, starts),
        {x: getattr(config, x) for x in PATHS},
    )
    return RunRecord(identity_of(command, config), paths, whole, parts, footage, content)


def changed_data(stored: RunRecord, now: RunRecord) -> list[str]:
    """Name what has changed in the data, if that makes it another run."""
    parts = [name for name, x in now.content.items() if stored.content.get(name, x) != x]
    # `label` may go on with the same footage under other masks, and with more of it.
    has_new_masks = (
        now.command == "label"
        and stored.footage.items() <= now.footage.items()
        and stored.parts[STARTS] == now.parts[STARTS]
    )
    if relisted := now.data != stored.data and not has_new_masks:
        parts = [x for x in stored.parts | now.parts if stored.parts.get(x) != now.parts.get(x)]
    return [f"the data ({some(parts)})"] if parts else ["the data"] * relisted
