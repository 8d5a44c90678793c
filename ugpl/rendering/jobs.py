"""A job's files are written if they are missing or out of date. No other file is touched."""

from collections.abc import Iterable
from pathlib import Path

from ugpl.errors import UgplError, some
from ugpl.formats.ledger import Ledger, Line
from ugpl.rendering.formats import Job
from ugpl.system.console import progress, say


def run_jobs(jobs: Iterable[Job], out: Path, refuses: bool) -> None:
    """A file that ugpl did not write so is a reason to refuse, or else is left and named."""
    work, taken = [], []
    for job in jobs:
        ledger = Ledger(out, job.topic)
        stale = [name for name, x in job.sources.items() if not ledger.is_current(name, x)]
        stale += [x for x in job.sources if x in ledger.lines and ledger.lines[x].kind != job.kind]
        taken += (foreign := ledger.foreign(job.kind, stale))
        lines = {x: Line(job.kind, job.sources[x], []) for x in sorted({*stale} - {*foreign})}
        work += [(job, lines)] * bool(lines)
    if taken and refuses:
        raise UgplError(f"{out} already holds {some(taken)}. Choose another --out.")
    if taken:
        say(f"Not renewed in {out}, since they may be your own: {some(taken)}.")
    with progress("render", sum(job.frames or len(lines) for job, lines in work)) as advance:
        for job, lines in work:
            with Ledger(out, job.topic).renewing(lines) as scratch:
                job.write(scratch, lines, advance)
