"""`ugpl frames` writes each Nth frame, under the name that its mask should have."""

from dataclasses import replace
from pathlib import Path

from ugpl.data import layouts
from ugpl.data.checks import checked
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import strictly
from ugpl.errors import UgplError
from ugpl.formats.manifest import Entry
from ugpl.inference import outputs
from ugpl.inference.maps import write_maps
from ugpl.models.task import Maps


def write_frames(source: Path, out: Path, every: int) -> None:
    def files_of(clip: Clip) -> list[str]:
        return [_name_of(clip, index) for index in range(0, clip.length, every)]

    def chosen(clip: Clip) -> Maps:
        return clip.read_numbered(range(0, clip.length, every))

    with outputs.holding(out):
        with strictly(listed_by_check=False) as diagnostics:
            clips = layouts.find_footage(source, diagnostics).all
            outputs.require_free(out, clips)
            clips = checked([replace(clip, flow={}) for clip in clips], diagnostics)
        entries = {
            x.name: Entry("frames", {"footage": x.digest, "frames": " ".join(files_of(x)[:2])})
            for x in clips
        }
        outputs.begin(out, clips, entries, files_of=files_of)
        write_maps("frames", clips, out, chosen, every=every, name_of=_name_of)


def _name_of(clip: Clip, index: int) -> str:
    if not (name := clip.mask_name(index)):
        raise UgplError(
            f"The numbering in {clip.conventions.file} has no name for frame {index} of "
            f"{clip.name}. Choose another --every, or name its masks after their own frames."
        )
    return name
