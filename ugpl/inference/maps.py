"""A folder of maps has `<sequence>/<frame>.png`, in 8-bit grey at the frame's own size."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ugpl.backends.ranks import ALONE, ProcessGroup
from ugpl.data.clips import Clip
from ugpl.data.images import write_png
from ugpl.models.task import BATCH, Maps
from ugpl.system.console import progress
from ugpl.system.files import replacing
from ugpl.system.threads import prefetch


def write_maps(
    title: str,
    clips: list[Clip],
    out: Path,
    maps_of: Callable[[Clip], Maps],
    group: ProcessGroup = ALONE,
) -> None:
    """Write each clip that is not there yet. Its folder appears only when it is whole."""
    clips = [clip for clip in group.share(clips) if not (out / clip.name).exists()]
    with progress(title, sum(clip.length for clip in clips)) as advance:
        for clip in clips:
            with replacing(out / clip.name) as folder:
                folder.mkdir()
                files = ((folder / clip.map_name(i), grey) for i, grey in maps_of(clip))
                with closing(prefetch(lambda file: write_png(*file), files, held=BATCH)) as writes:
                    for _ in writes:
                        advance()
    group.wait()
