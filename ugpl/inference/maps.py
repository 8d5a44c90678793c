"""Folders of maps: `<sequence>/<frame>.png`, in 8-bit grey at the frame's own size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from ugpl.console import progress
from ugpl.data.clips import Clip
from ugpl.data.images import write_png
from ugpl.errors import UgplError, some
from ugpl.files import replacing
from ugpl.team import ALONE, Team
from ugpl.threads import prefetch

Note = TypeVar("Note")

BATCH = 4


def in_batches(
    network: Callable[..., np.ndarray],
    items: Iterable[tuple[Note, list[np.ndarray]]],
    size: int = BATCH,
) -> Iterator[tuple[Note, np.ndarray]]:
    """Run a network on each item's inputs. A short batch is padded, to keep one compiled shape."""
    stream = iter(items)
    while batch := list(islice(stream, size)):
        padded = [inputs for _, inputs in batch] + [batch[-1][1]] * (size - len(batch))
        outputs = network(*(np.ascontiguousarray(np.stack(x)) for x in zip(*padded, strict=True)))
        if not np.isfinite(outputs).all():
            raise UgplError(
                "The network's output is not finite: its weights are damaged. Train it again."
            )
        yield from zip((note for note, _ in batch), outputs, strict=False)


def require_free(out: Path, clips: list[Clip]) -> None:
    """Refuse to write where there are files already: they may be the user's masks."""
    if out.exists() and not out.is_dir():
        raise UgplError(f"{out} is a file. Choose a folder for --out.")
    if taken := [clip.name for clip in clips if (out / clip.name).exists()]:
        raise UgplError(f"{out} already holds {some(taken)}. Choose another --out.")


def write_maps(
    title: str,
    clips: list[Clip],
    out: Path,
    maps_of: Callable[[Clip], Iterator[tuple[int, np.ndarray]]],
    team: Team = ALONE,
    every: int = 1,
) -> None:
    """Write each clip that is not there yet. Its folder appears only when it is whole."""
    clips = [clip for clip in team.share(clips) if not (out / clip.name).exists()]
    with progress(title, sum(len(range(0, clip.length, every)) for clip in clips)) as advance:
        for clip in clips:
            with replacing(out / clip.name) as folder:
                folder.mkdir()
                files = ((folder / clip.map_name(i), grey) for i, grey in maps_of(clip))
                for _ in prefetch(lambda file: write_png(*file), files, held=BATCH):
                    advance()
    team.wait()
