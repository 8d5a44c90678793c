"""Contenders are timed in turns, each in a process of its own, so that drift hits all alike."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from ugpl.backends.opening import MIRRORS
from ugpl.errors import UgplError

Work = Callable[[], float]  # returns how many frames, steps or batches it did
Contender = Callable[[], Work]  # sets the work up
COLUMNS = ("set-up", "first", "median", "least", "most", "host GB", "chip GB", "speed")
HEADER = " " * 34 + "".join(f"{name:>9}" for name in COLUMNS)

_work: Work


def compare(title: str, contenders: Mapping[str, Contender], repeats: int) -> None:
    """The first run has any compilation, and warms up. Speed is relative to the first contender."""
    with ExitStack() as stack:
        processes = [stack.enter_context(_process()) for _ in contenders]
        set_ups = [
            process.submit(_set_up, contender).result()
            for process, contender in zip(processes, contenders.values(), strict=True)
        ]
        runs = np.array([[x.submit(_run).result() for x in processes] for _ in range(repeats + 1)])
        peaks = [process.submit(_peak).result() for process in processes]
    print(f"\n{title}\n{HEADER}")
    for index, name in enumerate(contenders):
        median, least, most = np.percentile(runs[1:, index], (50, 0, 100))
        times = "".join(f"{x:>9.3f}" for x in (runs[0, index], median, least, most))
        speed = np.median(runs[1:, 0]) / median
        memory = "".join(f"{x:>9.2f}" if x else f"{'-':>9}" for x in peaks[index])
        print(f"{name:<34}{set_ups[index]:>9.1f}{times}{memory}{speed:>9.2f}", flush=True)


def of_command(*arguments: str, folder: Path | None = None) -> tuple[float, float]:
    """Run Python with these arguments, and return its seconds and its peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UgplError(f"This failed: python {' '.join(arguments)}")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20


def apart(function: Callable[[], Any]) -> Any:
    """Call a function in another process, so that no framework is loaded in the one that times."""
    with _process() as process:
        return process.submit(function).result()


def once(contender: Contender) -> None:
    contender()()


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def _set_up(contender: Contender) -> float:
    global _work
    started = time.perf_counter()
    _work = contender()
    return time.perf_counter() - started


def _run() -> float:
    started = time.perf_counter()
    done = _work()
    return (time.perf_counter() - started) / done


def _peak() -> tuple[float, float]:
    """Return the host's and the device's. getrusage would count the parent's peak too."""
    host = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**20
    loaded = filter(None, (sys.modules.get(f"{mirror}.devices") for mirror in MIRRORS.values()))
    return host, max((devices.peak_memory() for devices in loaded), default=0) / 2**30
