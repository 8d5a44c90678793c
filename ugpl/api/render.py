"""`ugpl render` writes labels or maps in a format for an editor or a training tool."""

from dataclasses import replace
from pathlib import Path

from ugpl.data import layouts, names, pairing
from ugpl.data.checks import inspect
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import strictly
from ugpl.data.guards import require_outside_data
from ugpl.errors import UgplError, some
from ugpl.formats.run_record import read_record
from ugpl.rendering.formats import FORMATS
from ugpl.rendering.jobs import run_jobs
from ugpl.rendering.subjects import found_subject
from ugpl.system.files import locked, remove_partial


def render(maps: Path, source: Path, forms: list[str], out: Path, only: str | None = None) -> None:
    """Render each of the source's clips that has maps. `only` names the one object to take."""
    require_outside_data(out)
    with strictly(listed_by_check=False) as diagnostics:
        clips = [replace(x, flow={}) for x in layouts.find_footage(source, diagnostics).all]
        folders = _folders(maps, clips)
        if bare := [x.name for x in clips if x.name not in folders]:
            diagnostics.notes.append(f"Not rendered, with no maps in {maps}: {some(bare)}.")
        seen = inspect([x for x in clips if x.name in folders], diagnostics)
        diagnostics.require_none("")
        subjects = [
            found_subject(x.clip, folders[x.clip.name], {*x.sizes}, diagnostics) for x in seen
        ]
    if only is not None:
        having = [x for x in subjects if names.folded(only) in map(names.folded, x.objects)]
        subjects = [x.only(only) for x in having or subjects]
    with locked(out):
        remove_partial(out)
        run_jobs((job for x in dict.fromkeys(forms) for job in FORMATS[x](subjects)), out, True)


def _folders(maps: Path, clips: list[Clip]) -> dict[str, Path]:
    """MAPS has a folder for each sequence, is a run, or is a lone clip's own folder."""
    if (record := read_record(maps)) and record.command == "train":
        each = [maps / x for x in ("labels", "maps") if (maps / x).is_dir()]
        found = {k: x for folder in each for k, x in pairing.folders_of(folder, clips).items()}
    else:
        found = pairing.folders_of(maps, clips)
    if not found and names.files(maps):
        own = [x for x in clips if names.folded(x.name) == names.folded(maps.resolve().name)]
        found = {x.name: maps for x in own or clips * (len(clips) == 1)}
    if not found:
        raise UgplError(
            f"{maps} has no maps of {some(x.name for x in clips)}. "
            "Give the folder that holds <sequence>/<frame>.png."
        )
    return found
