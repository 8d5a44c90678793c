"""This runs doctor, parity, the demo and the timings on a new host's device, for one report.

python -m benchmarks.host --device Ascend [--backend NAME] [--precision P] [--out FILE]
"""

import argparse
import platform
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import RESNETS
from ugpl.backends.chips import PRECISIONS, is_ascend
from ugpl.errors import UgplError, printable
from ugpl.system.files import require_absent, write_text
from ugpl.system.host import installed

ROOT = Path(__file__).parents[1]
KEPT_LINES = 200  # of the start of a part's output, and of its end
LIMIT_SECONDS = 3 * 3600  # for each part, so that one which hangs still leaves a report
DEMO_S = 0.8
PRECISIONS_HERE = """
import sys
from ugpl.backends import chips, opening
backend = opening.open_backend(*sys.argv[1:])
print("precisions", *chips.precisions_of(backend.name, backend.chip))
"""
PART_OF_PARITY = "test_case and (layer- or prediction- or objectives.stream)"


def run(*arguments: str) -> tuple[bool, str]:
    """Return whether a Python process succeeded, and all that it printed."""
    try:
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=LIMIT_SECONDS,
        )
    except subprocess.TimeoutExpired as late:
        return False, (late.stdout or b"").decode(errors="replace") + "\nIt did not end in time."
    return done.returncode == 0, done.stdout.decode(errors="replace")


def parts(
    backend: str, device: str, precision: str | None, model: str | None, scratch: str
) -> dict[str, list[str]]:
    found = re.search(r"^precisions (.+)$", run("-c", PRECISIONS_HERE, backend, device)[1], re.M)
    available = [precision] if precision else found[1].split() if found else ["fp32"]
    # Parity is tightest in float32, which not every chip has. The others get a part of it.
    judged, *others = sorted(available, key=PRECISIONS.index)
    place = ["--backend", backend, "--device", device]
    place += ["--precision", precision] if precision else []
    model = model or ("small" if device.lower() == "cpu" else "full")

    def parity(precision: str) -> list[str]:
        port = [f"--port-backend={backend}", f"--port-device={device}"]
        port += [f"--port-precision={precision}", f"--report={scratch}/parity-{precision}"]
        return ["pytest", "parity", "-q", "--tb=short", *port]

    speed = ["benchmarks.speed", "predict", "forward", "step", "--stage", "saliency"]
    return {
        "doctor": ["ugpl", "doctor", *place],
        "parity": parity(judged),
        **{x: [*parity(x), "-k", PART_OF_PARITY] for x in others},
        "demo": ["ugpl", "demo", *place, "--out", f"{scratch}/demo"],
        "speed": [*speed, *place, "--model", model],
    }


def learnt(demo_output: str) -> bool:
    scores = [float(s) for s in re.findall(r": S (\d?\.\d+)", demo_output)]
    return bool(scores) and min(scores) >= DEMO_S


def for_sharing(text: str, scratch: str) -> str:
    """Remove this host's name, its user's folders, and the middle of a long log."""
    for private, public in ((scratch, "TEMP"), (ROOT, "."), (Path.home(), "~")):
        text = text.replace(f"{private}/", f"{public}/") if len(str(private)) > 1 else text
    text = re.sub(rf"\b{re.escape(platform.node() or 'HOST')}\b", "HOST", text)
    lines = [printable(line) for line in text.splitlines()]
    if len(lines) > 2 * KEPT_LINES:
        lines[KEPT_LINES:-KEPT_LINES] = [f"[{len(lines) - 2 * KEPT_LINES} lines are left out]"]
    return "\n".join(lines)


def revision() -> str:
    query = ["git", "describe", "--always", "--dirty"]
    found = shutil.which("git") and subprocess.run(query, cwd=ROOT, capture_output=True, text=True)
    return (found and found.stdout.strip()) or "of unknown revision"


def write_report(
    path: Path, backend: str, device: str, precision: str | None, model: str | None
) -> bool:
    """It is written after each part, so that a host which goes down leaves what there is."""
    title = f"ugpl {revision()}, with {backend} on {device}, {time.strftime('%F')}"
    with TemporaryDirectory() as scratch:
        commands = parts(backend, device, precision, model, scratch)
        results, sections = dict.fromkeys(commands, "not run"), []
        for name, command in commands.items():
            print(f"{name}: ", end="", flush=True)
            started = time.monotonic()
            passed, output = run("-m", *command)
            if passed and name == "demo" and not learnt(output):
                passed, output = False, f"{output}\nThe scores should be at least S {DEMO_S}."
            seconds = time.monotonic() - started
            results[name] = f"{'passed' if passed else 'FAILED'} in {seconds:.0f} s"
            print(results[name])
            sections.append(for_sharing(f"$ python -m {shlex.join(command)}\n{output}", scratch))
            summary = "\n".join(f"{part:<8}{result}" for part, result in results.items())
            write_text(path, "\n\n".join([title, summary, *sections]) + "\n")
    return all(result.startswith("passed") for result in results.values())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.host")
    parser.add_argument("--device", required=True, help="Ascend, cuda or cpu, or one with :N")
    parser.add_argument("--backend", type=str.lower, choices=("torch", "mindspore"))
    parser.add_argument("--precision", type=str.lower, choices=PRECISIONS)
    parser.add_argument("--model", choices=RESNETS, help="to time (default: full; small on a CPU)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: runs/host-<time>.txt")
    options = parser.parse_args()
    path = options.out or Path("runs", f"host-{time.strftime('%F-%H%M%S')}.txt")
    usual = "mindspore" if is_ascend(options.device) or "torch" not in installed() else "torch"
    try:
        require_absent(path)
        passed = write_report(
            path, options.backend or usual, options.device, options.precision, options.model
        )
    except (UgplError, OSError) as error:
        sys.exit(str(error))
    print(f"The report is {path}. Read it before you attach it to a bug.")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
