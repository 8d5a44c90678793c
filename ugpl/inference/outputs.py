"""`predict`, `frames` and `label --weights` write to a folder, and may go on in it later."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ugpl.backends.ranks import ALONE, ProcessGroup
from ugpl.data.clips import Clip
from ugpl.data.digests import aliases
from ugpl.data.guards import require_outside_data
from ugpl.errors import UgplError, some
from ugpl.formats import manifest
from ugpl.formats.checkpoint import Seen
from ugpl.formats.manifest import Entry
from ugpl.system.console import say
from ugpl.system.files import locked, remove_partial


@contextmanager
def holding(out: Path, group: ProcessGroup = ALONE) -> Iterator[None]:
    """Keep other jobs out of the folder, until every rank has finished."""
    require_outside_data(out)
    with locked(out) if group.is_main else nullcontext():
        group.wait()
        try:
            yield
        finally:
            if group.size == 1 and not manifest.read(out):  # nothing was written
                (out / manifest.MANIFEST).unlink(missing_ok=True)
        group.wait()


def require_free(out: Path, clips: Sequence[Clip]) -> None:
    """Refuse to write where there are files that ugpl did not make: they may be masks."""
    require_outside_data(out, clips)
    ours = manifest.read(out)
    if taken := [x.name for x in clips if os.path.lexists(out / x.name) and x.name not in ours]:
        raise UgplError(f"{out} already holds {some(taken)}. Choose another --out.")


def require_same(out: Path, entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """Refuse a sequence that is there from other inputs, and return the entries of all that are."""
    earlier = manifest.read(out)
    for name, new in (x for x in entries.items() if x[0] in earlier):
        old = earlier[name]
        other = [
            x for x in new.made_from | old.made_from if old.made_from.get(x) != new.made_from.get(x)
        ]
        if old.kind != new.kind or other:
            cause = (
                f"as {old.kind}" if old.kind != new.kind else f"from other {' and '.join(other)}"
            )
            raise UgplError(f"{out} already holds {name}, {cause}. Choose another --out.")
    return earlier


def begin(
    out: Path,
    clips: Sequence[Clip],
    entries: Mapping[str, Entry],
    group: ProcessGroup = ALONE,
) -> bool:
    """Record what each sequence is made from. Returns whether any is still to be written."""
    earlier = require_same(out, entries)
    for clip in (clip for clip in clips if clip.name in earlier):
        folder, names = out / clip.name, map(clip.map_name, range(clip.length))
        if missing := [name for name in names if not (folder / name).exists()]:
            raise UgplError(f"{folder} lacks {some(missing)}. Move it away, to have it made again.")
    if done := [clip.name for clip in clips if clip.name in earlier]:
        say(f"Written already: {some(done)}.")
    group.wait()  # until every rank has looked
    if group.is_main:
        remove_partial(out, *(out / name for name in earlier))
        manifest.write(out, earlier | dict(entries))
    group.wait()
    return len(done) < len(clips)


def given_frames(clip: Clip, seen: Seen, drawn: Clip | None = None) -> list[str]:
    """Return the frames whose labels prove nothing: those with masks, now or in the labeler's
    training. `drawn` is the clip with the data's own masks, where `clip` has others too.
    """
    learnt = {i for key in (clip.digest, *aliases(drawn or clip)) for i in seen.get(key, ())}
    return [clip.frame_name(index) for index in sorted({*clip.masks, *learnt})]
