"""The folder that `predict`, `frames` or `label --weights` writes to, and may go on in."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ugpl import ledger
from ugpl.checkpoint import Seen
from ugpl.console import say
from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.names import FLOW_FOLDERS, FRAME_FOLDERS, MASK_FOLDERS, folded
from ugpl.errors import UgplError, some
from ugpl.files import locked, remove_partial
from ugpl.ledger import Entry
from ugpl.team import ALONE, Team


@contextmanager
def holding(out: Path, team: Team = ALONE) -> Iterator[None]:
    """Keep other jobs out of the folder, until every rank has finished."""
    require_outside_data(out)
    with locked(out) if team.leads else nullcontext():
        team.wait()
        try:
            yield
        finally:
            if team.size == 1 and not ledger.read(out):  # nothing was written
                (out / ledger.FILE).unlink(missing_ok=True)
        team.wait()


def require_free(out: Path, clips: Sequence[Clip]) -> None:
    """Refuse to write where there are files that ugpl did not make: they may be masks."""
    require_outside_data(out, clips)
    ours = ledger.read(out)
    if taken := [x.name for x in clips if os.path.lexists(out / x.name) and x.name not in ours]:
        raise UgplError(f"{out} already holds {some(taken)}. Choose another --out.")


def begin(
    out: Path,
    clips: Sequence[Clip],
    entries: Mapping[str, Entry],
    team: Team = ALONE,
    files_of: Callable[[Clip], Iterable[str]] = lambda x: map(x.map_name, range(x.length)),
) -> bool:
    """Record what each sequence is made from. Returns whether any is still to be written."""
    earlier = ledger.read(out)
    for clip in (clip for clip in clips if clip.name in earlier):
        old, new, folder = earlier[clip.name], entries[clip.name], out / clip.name
        other = [x for x in new.made_from if old.made_from.get(x) != new.made_from[x]]
        if old.kind != new.kind or other:
            cause = (
                f"as {old.kind}" if old.kind != new.kind else f"from other {' and '.join(other)}"
            )
            raise UgplError(f"{out} already holds {clip.name}, {cause}. Choose another --out.")
        if missing := [name for name in files_of(clip) if not (folder / name).exists()]:
            raise UgplError(f"{folder} lacks {some(missing)}. Move it away, to have it made again.")
    if done := [clip.name for clip in clips if clip.name in earlier]:
        say(f"Written already: {some(done)}.")
    team.wait()  # until every rank has looked
    if team.leads:
        remove_partial(out, *(out / name for name in earlier))
        ledger.write(out, earlier | dict(entries))
    team.wait()
    return len(done) < len(clips)


def given_frames(clip: Clip, seen: Seen) -> list[str]:
    """The frames whose labels prove nothing: those with masks, now or in the labeler's training."""
    return [clip.frame_name(index) for index in sorted({*clip.masks, *seen.get(clip.digest, ())})]


def require_outside_data(out: Path, clips: Sequence[Clip] = ()) -> None:
    """Refuse a place where the output would be read as part of a dataset."""
    place = out.resolve()
    files = {path for x in clips for mask in x.masks.values() for path in mask.files}
    files |= {path for x in clips for path in x.flow.values()}
    read = {folder.resolve() for folder in {path.parent for path in files}}
    for folder in (place, *place.parents, Path(os.path.normpath(out.absolute()))):
        if folder in read or _is_part_of_dataset(folder, place):
            raise UgplError(
                f"{out} is inside {folder}, where it would be read as data. "
                "Choose an --out beside the dataset."
            )


def _is_part_of_dataset(folder: Path, out: Path) -> bool:
    name = folded(folder.name)
    if name not in FRAME_FOLDERS | MASK_FOLDERS | FLOW_FOLDERS or not folder.parent.is_dir():
        return False
    beside = names.folders(folder.parent)
    if not any(folded(x.name) in FRAME_FOLDERS for x in (folder, *beside)):
        return False
    if name in MASK_FOLDERS:
        return _holds_masks(folder)
    return (name in FLOW_FOLDERS and folder == out) or any(map(_holds_masks, beside))


def _holds_masks(folder: Path) -> bool:
    """A folder called `masks` may also be where a user has ugpl's maps written."""
    is_named_so = folded(folder.name) in MASK_FOLDERS and folder.is_dir()
    return is_named_so and bool(
        {x.name for x in names.entries(folder)} - ledger.read(folder).keys()
    )
