"""`--overlay` and `--cutouts` render into the folder that the maps or labels are in."""

from dataclasses import asdict, dataclass
from pathlib import Path

from ugpl.data.clips import Clip
from ugpl.formats.ledger import Ledger
from ugpl.rendering.formats import FORMATS
from ugpl.rendering.jobs import run_jobs
from ugpl.rendering.subjects import own_subject


@dataclass(frozen=True)
class ExtraOutputs:
    overlay: bool = False
    cutouts: bool = False

    def write(self, clips: list[Clip], out: Path) -> None:
        """Those that are there already are kept up to date, whether they are asked for or not."""
        jobs = [
            job
            for clip in clips
            for kind, wanted in asdict(self).items()
            if wanted or any((out / x).exists() for x in Ledger(out, clip.name).names(kind))
            for job in FORMATS[kind]([own_subject(clip, out / clip.name)])
        ]
        run_jobs(jobs, out, refuses=False)
