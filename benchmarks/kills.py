"""Kill a run at random moments, start it again each time, and compare it with an undisturbed one.

python -m benchmarks.kills [--kills 20] [--seed N] [options of `ugpl train`]
"""

import argparse
import random
import subprocess
import sys
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ugpl.formats.log import read_rows

POLL_SECONDS = 0.05
MILESTONES = ("[!.]*.*", "cache/[!.]*", "labels/[!.]*", "maps/[!.]*")


def reached(run: Path) -> int:
    """Return a count that grows as a run goes on."""
    written = sum(1 for pattern in MILESTONES for _ in run.glob(pattern))
    return written + len(read_rows(run / "metrics.jsonl"))


@contextmanager
def started(options: Sequence[str], run: Path) -> Iterator[subprocess.Popen]:
    """It gets SIGKILL when the block ends. Failing by itself is an error."""
    command = [sys.executable, "-m", "ugpl", "train", *options, "--out", str(run)]
    log = run.with_suffix(".log")
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield process
        finally:
            failed = process.poll()
            process.kill()
    if failed:
        raise RuntimeError(f"The run failed:\n{log.read_text()}")


def undisturbed(options: Sequence[str], run: Path) -> list[tuple[float, int]]:
    """Return when the run reached each count, and when it ended."""
    start, timeline = time.monotonic(), [(0.0, 0)]
    with started(options, run) as process:
        while process.poll() is None:
            time.sleep(POLL_SECONDS)
            if (count := reached(run)) > timeline[-1][1] or process.poll() is not None:
                timeline.append((time.monotonic() - start, count))
    return timeline


def disturbed(
    options: Sequence[str], run: Path, timeline: list[tuple[float, int]], moments: Sequence[float]
) -> Iterator[str]:
    """Kill it where the undisturbed run was at each moment, and say where that was."""
    for moment in sorted(moments):
        since, count = timeline[bisect_right(timeline, moment, key=lambda x: x[0]) - 1]
        with started(options, run) as process:
            while process.poll() is None and reached(run) < count:
                time.sleep(POLL_SECONDS)
            time.sleep(moment - since)
            alive = process.poll() is None
        last = read_rows(run / "metrics.jsonl")[-1:]
        where = f"after {last[0]['stage']} step {last[0]['step']}" if last else "at the start"
        saved = ", ".join(x.name for x in run.glob("state/*")) or "none"
        yield f"killed {where}; saved state: {saved}" if alive else "it had ended already"
    with started(options, run) as process:
        process.wait()


def differences(first: Path, second: Path) -> list[str]:
    """List the differences in the checkpoints, labels, maps, scores and logged losses."""

    def results(run: Path) -> dict[str, object]:
        patterns = ("**/*.safetensors", "labels/*/*", "maps/*/*", "scores.json")
        files = {str(x.relative_to(run)): x.read_bytes() for p in patterns for x in run.glob(p)}
        rows = [row | {"seconds": 0, "waiting": 0} for row in read_rows(run / "metrics.jsonl")]
        return {**files, "metrics.jsonl": rows}

    one, other = results(first), results(second)
    return [name for name in one | other if one.get(name) != other.get(name)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.kills", allow_abbrev=False)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the moments")
    options, training = parser.parse_known_args()
    draw = random.Random(options.seed)
    with TemporaryDirectory() as scratch:
        calm, killed = Path(scratch, "calm"), Path(scratch, "killed")
        timeline = undisturbed(training, calm)
        print(*calm.with_suffix(".log").read_text().splitlines()[-3:-1], sep="\n")
        print(f"The undisturbed run took {timeline[-1][0]:.0f} s.", flush=True)
        moments = [draw.uniform(0, timeline[-1][0]) for _ in range(options.kills)]
        for number, outcome in enumerate(disturbed(training, killed, timeline, moments), 1):
            print(f"{number}: {outcome}", flush=True)
        if differing := differences(calm, killed):
            sys.exit(f"{len(differing)} results differ, such as {differing[0]}.")
    print("Checkpoints, labels, maps, scores and logged losses are bit-identical.")


if __name__ == "__main__":
    main()
