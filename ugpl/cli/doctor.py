"""`ugpl doctor` imports nothing heavy, so that it runs where the other commands cannot."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from ugpl.backends.chips import is_ascend
from ugpl.errors import UgplError, printable
from ugpl.system import host
from ugpl.system.host import Check
from ugpl.system.threads import prefetch

FRAMEWORKS = ("torch", "mindspore")
PROBE_SECONDS = 900  # a first compilation for Ascend takes minutes
AGREEMENT = 0.02  # of a device's loss with the CPU's: five times bfloat16's rounding
REPORT = "report a bug, with the file that `python -m benchmarks.host` writes"


def doctor(options: Namespace) -> None:
    problems = 0
    for check in _checks(options.backend, options.device, options.precision):
        print(*map(printable, str(check).split("\n")), sep="\n", flush=True)
        problems += bool(check.remedy)
    if problems:
        raise UgplError(f"{problems} of the checks failed. Each has its remedy above.")
    print("No problems.")


def _checks(backend: str | None, device: str | None, precision: str | None) -> Iterator[Check]:
    versions, device = host.installed(), device and device.lower()
    wants_ascend = is_ascend(device)
    yield from host.software(versions)
    yield from host.onednn(versions, os.environ, host.cpu_flags())
    yield from host.ascend(versions, os.environ, wants_ascend, host.ASCEND_DRIVER)
    nvidia = host.nvidia_driver()
    yield nvidia or Check("NVIDIA driver", "none")

    names = [name for name in FRAMEWORKS if name in versions]
    if backend or wants_ascend:
        names = [(backend or "mindspore").lower()]
    elif device and device != "cpu":
        names = names[:1]
    places = [(name, x) for name in names if device for x in dict.fromkeys(("cpu", device))]
    for name, answer in () if device else zip(names, prefetch(_probe, names), strict=True):
        if "error" in answer:
            yield Check(name, answer["error"], f"Mend what is named here, or install {name} anew.")
            continue
        found = answer["accelerators"]
        yield Check(name, f"finds {', '.join(found) or 'no accelerator'}")
        places += [(name, each) for each in ("cpu", *found)]
        if name == "torch" and nvidia and not found:
            remedy = "Install a CUDA build of PyTorch for this driver; check CUDA_VISIBLE_DEVICES."
            yield Check(name, "does not see the GPU", remedy)
        if name == "mindspore" and host.ASCEND_DRIVER.exists() and not found:
            remedy = f"Run: {host.SET_ENV}. Check ASCEND_RT_VISIBLE_DEVICES."
            yield Check(name, "does not see the Ascend devices", remedy)
    yield from _steps(places, precision)


def _steps(places: list[tuple[str, str]], precision: str | None) -> Iterator[Check]:
    """Take the same step in each framework and device.

    The others must agree with the first, on a CPU.
    """
    expected = None
    accelerated = any(device != "cpu" for _, device in places)

    def step(place: tuple[str, str]) -> dict:
        is_measure = accelerated and place[1] == "cpu"  # and may lack the others' precision
        return _probe(*place, *([precision] if precision and not is_measure else []))

    answers = prefetch(step, places)
    for (name, device), answer in zip(places, answers, strict=True):
        topic = "training step"
        if "error" in answer:
            remedy = f"Mend what is named here and above. If nothing is, {REPORT}."
            yield Check(topic, f"{name} on {device}: {answer['error']}", remedy)
            continue
        text = f"{answer['on']}: loss {answer['loss']:.5f}, {answer['seconds']:.1f} s"
        expected = expected or answer["loss"]
        if abs(answer["loss"] / expected - 1) > AGREEMENT:
            remedy = f"Find the operator with `pytest parity --port-device {device}`, and {REPORT}."
            yield Check(topic, f"{text}, but the first had {expected:.5f}", remedy)
        else:
            yield Check(topic, text)


def _probe(*arguments: str) -> dict:
    command = [sys.executable, "-m", "ugpl.cli.probe", *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=Path(__file__).parents[2],  # so that it finds this same ugpl
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return {"error": f"It gave no answer in {PROBE_SECONDS} seconds."}
    if answers := [line for line in done.stdout.splitlines() if line.startswith('{"')]:
        return json.loads(answers[-1])
    last = done.stderr.strip().rpartition("\n")[2]
    return {"error": f"It crashed with status {done.returncode}. {last}".strip()}
