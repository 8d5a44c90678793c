"""This times `ugpl check` and `ugpl evaluate`, also on ten times the frames.

python -m benchmarks.data DAVIS [--scored N]

DAVIS is in DAVIS-2016's own layout. The larger copies are made of links, in a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

GROWTH = 10


def measure(title: str, frames: int, *arguments: object) -> tuple[float, float]:
    """Return one process's seconds and peak megabytes."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {subprocess.list2cmdline(command)}")
    seconds, megabytes = time.perf_counter() - started, usage.ru_maxrss / 1024
    print(f"{title:<24}{frames:>7} frames{seconds:>8.1f} s{megabytes:>7.0f} MB", flush=True)
    return seconds, megabytes


def linked(target: Path, folders: list[Path], copies: int) -> Path:
    target.mkdir(parents=True)
    for folder in folders:
        for copy in range(copies):
            (target / f"{folder.name}-{copy}").symlink_to(folder.resolve())
    return target


def blurred(target: Path, masks: list[Path]) -> list[Path]:
    """Write soft maps that are a little off, as a network's are."""
    for mask in (path for folder in masks for path in folder.iterdir()):
        (target / mask.parent.name).mkdir(parents=True, exist_ok=True)
        soft = cv2.GaussianBlur(cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE), (0, 0), 5)
        cv2.imwrite(str(target / mask.parent.name / mask.name), soft)
    return sorted(target.iterdir())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.data")
    parser.add_argument("davis", type=Path)
    parser.add_argument("--scored", type=int, default=3, help="sequences to score (default: 3)")
    options = parser.parse_args()
    frames, masks = (
        sorted((options.davis / x / "480p").iterdir()) for x in ("JPEGImages", "Annotations")
    )
    scored = masks[: options.scored]
    count = sum(len(list(folder.iterdir())) for folder in frames)
    scored_count = sum(len(list(folder.iterdir())) - 2 for folder in scored)
    results = {}
    with TemporaryDirectory() as scratch:
        maps = blurred(Path(scratch, "maps"), scored)
        for copies in (1, GROWTH):
            root = Path(scratch, str(copies))
            linked(root / "data/videos", frames, copies)
            linked(root / "data/masks", masks, copies)
            check = ("check", root / "data", "--out", root / "sheet.html")
            results["check", copies] = measure("ugpl check", copies * count, "-m", "ugpl", *check)
            pair = linked(root / "maps", maps, copies), linked(root / "truth", scored, copies)
            evaluate = ("-m", "ugpl", "evaluate", pair[0], "--truth", pair[1])
            results["evaluate", copies] = measure("ugpl evaluate", copies * scored_count, *evaluate)
    for name in ("check", "evaluate"):
        seconds, memory = (
            b / a for a, b in zip(results[name, 1], results[name, GROWTH], strict=True)
        )
        print(f"{name} at {GROWTH} times the frames: time x {seconds:.1f}, memory x {memory:.2f}")


if __name__ == "__main__":
    main()
