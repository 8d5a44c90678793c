"""`ugpl frames` writes frames to draw on, each under the name that its mask should have."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ugpl.data import layouts
from ugpl.data.checks import checked
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import strictly
from ugpl.data.images import write_png
from ugpl.errors import UgplError
from ugpl.formats import manifest
from ugpl.formats.manifest import Entry
from ugpl.inference import outputs
from ugpl.system.console import progress
from ugpl.system.files import remove_partial, replacing
from ugpl.system.threads import prefetch


def write_frames(source: Path, out: Path, every: int, at: Sequence[range] = ()) -> None:
    """Write each Nth frame, or those `at` these positions. A file that is there is left alone."""
    with outputs.holding(out):
        with strictly(listed_by_check=False) as diagnostics:
            clips = layouts.find_footage(source, diagnostics).all
            outputs.require_free(out, clips)
            clips = checked([replace(clip, flow={}) for clip in clips], diagnostics)
        entries = {x.name: Entry("frames", {"footage": x.digest} | _numbering(x)) for x in clips}
        files = [{i: out / x.name / _name_of(x, i) for i in _chosen(x, every, at)} for x in clips]
        manifest.write(out, outputs.require_same(out, entries) | entries)
        remove_partial(*(out / x.name for x in clips))
        files = [{i: path for i, path in each.items() if not path.exists()} for each in files]
        frames = (
            (paths[index], frame)
            for clip, paths in zip(clips, files, strict=True)
            for index, frame in clip.read_numbered(list(paths))
        )
        with progress("frames", sum(map(len, files))) as advance:
            for _ in prefetch(_write, frames):
                advance()


def _write(file: tuple) -> None:
    with replacing(file[0]) as temporary:
        write_png(temporary, file[1], level=1)


def _chosen(clip: Clip, every: int, at: Sequence[range]) -> Sequence[int]:
    if beyond := [x[-1] for x in at if x[-1] >= clip.length]:
        raise UgplError(
            f"{clip.name} has no frame {beyond[0]}. Its frames are 0 to {clip.length - 1}."
        )
    return sorted({index for each in at for index in each}) or range(0, clip.length, every)


def _numbering(clip: Clip) -> dict[str, str]:
    stated = clip.conventions
    return {"numbering": str(stated.numbering)} if stated.renumbers else {}


def _name_of(clip: Clip, index: int) -> str:
    if not (name := clip.mask_name(index)):
        raise UgplError(
            f"The numbering in {clip.conventions.file} has no name for frame {index} of "
            f"{clip.name}. Choose other frames, or name its masks after their own frames."
        )
    return name
