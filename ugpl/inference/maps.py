"""Folders of maps: `<sequence>/<frame>.png`, in 8-bit grey at the frame's own size."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from ugpl.console import progress
from ugpl.data.clips import Clip
from ugpl.data.images import write_png
from ugpl.errors import UgplError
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


def write_maps(
    title: str,
    clips: list[Clip],
    out: Path,
    maps_of: Callable[[Clip], Iterator[tuple[int, np.ndarray]]],
    team: Team = ALONE,
    every: int = 1,
    name_of: Callable[[Clip, int], str] = Clip.map_name,
) -> None:
    """Write each clip that is not there yet. Its folder appears only when it is whole."""
    clips = [clip for clip in team.share(clips) if not (out / clip.name).exists()]
    with progress(title, sum(len(range(0, clip.length, every)) for clip in clips)) as advance:
        for clip in clips:
            with replacing(out / clip.name) as folder:
                folder.mkdir()
                files = ((folder / name_of(clip, i), grey) for i, grey in maps_of(clip))
                with closing(prefetch(lambda file: write_png(*file), files, held=BATCH)) as writes:
                    for _ in writes:
                        advance()
    team.wait()
