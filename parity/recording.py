"""A recording keeps the reference's expectations in a file, for a host that has no PyTorch.

python -m parity.recording FILE [--device cuda] [--precision fp32] [--weights FILE --data DATA]
"""

import argparse
import json
import shlex
import sys
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from parity.cases.rows import Case
from parity.cases.table import ROWS
from parity.checks.clearance import Clearance
from parity.checks.observations import Key
from parity.checks.ranges import Range, verdict_on
from parity.checks.sketch import OWN_BINS, RECORDED_BINS, fold
from parity.checks.verdicts import Expectation, Expected
from parity.own.cases import VARIANTS, own_case
from parity.own.loading import load_model
from parity.own.model import Model
from parity.references.live import PRECISIONS, LiveReference, Reference
from ugpl.errors import UgplError
from ugpl.formats.shipped import weights_path
from ugpl.system.console import progress
from ugpl.system.failures import explained
from ugpl.system.files import replacing

COMMITTED = Path(__file__).with_name("recording.npz")


def fingerprint(case: Case) -> int:
    """Of a config, only the networks and the equations matter to a case."""
    config = getattr(case, "config", None)
    return zlib.crc32(repr((case, config and (config.architecture, config.method))).encode())


def holds_model(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as file:
        return "model.npy" in file.namelist()
    return False  # `Recording` will say what is wrong


def record(
    reference: Reference, cases: Sequence[Case], path: Path, model: Model | None = None
) -> None:
    """A user's `model` goes into the file whole, so that the replay needs nothing else."""
    index, sketches, scales, nudges = {}, [], [], [np.zeros(0, np.int16)]
    with progress("record", len(cases)) as advance:
        for case in cases:
            expectation = reference.expect(case)
            keys = []
            for key, value in expectation.values.items():
                sketches.append(fold(value.sketch, OWN_BINS if model else RECORDED_BINS))
                scales.append(value[1:] if model else (value.norm, value.noise))
                keys.append([*key, sketches[-1].size])
            plan = []
            for step in expectation.plan:
                nudges += step.nudges.values()
                plan.append([step.draw, {name: x.size for name, x in step.nudges.items()}])
            index[case.name] = {"fingerprint": fingerprint(case), "keys": keys, "plan": plan}
            index[case.name] |= {"ranges": expectation.ranges} if model else {}
            advance(case.name)
    text = json.dumps({"reference": reference.description, "cases": index})
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(
            file,
            index=np.frombuffer(text.encode(), np.uint8),
            sketches=np.concatenate(sketches).astype(np.float32),
            scales=np.array(scales, np.float32),
            nudges=np.concatenate(nudges),
            **(model.packed() if model else {}),  # type: ignore[arg-type]
        )


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.known: dict[str, tuple[int, Expectation]] = {}
        try:
            with np.load(path) as file:
                self._read(dict(file))
        except (
            OSError,
            ValueError,
            KeyError,
            TypeError,
            EOFError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise UgplError(
                f"{path} is missing, truncated or not a recording ({type(error).__name__}). "
                "Make one with: python -m parity.recording FILE"
            ) from error

    def expect(self, case: Case) -> Expectation:
        if case.name not in self.known or self.known[case.name][0] != fingerprint(case):
            raise UgplError(
                f"{self.path} was made for other cases than {case.name}. "
                "Record again, from the same commit of ugpl."
            )
        return self.known[case.name][1]

    def _read(self, arrays: dict[str, np.ndarray]) -> None:
        index = json.loads(arrays["index"].tobytes())
        self.description: dict[str, str] = index["reference"] | {"recording": self.path.name}
        self.model = Model.unpacked(arrays, self.path) if "model" in arrays else None
        scales = iter(arrays["scales"].tolist())

        def take(name: str, size: int) -> np.ndarray:
            taken, arrays[name] = arrays[name][:size], arrays[name][size:]
            return taken

        for name, case in index["cases"].items():
            values = {
                Key(*key): Expected(take("sketches", size).astype(float), *next(scales))
                for *key, size in case["keys"]
            }
            plan = [
                Clearance(draw, {bias: take("nudges", size) for bias, size in sizes.items()})
                for draw, sizes in case["plan"]
            ]
            ranges = {layer: Range(*x) for layer, x in case.get("ranges", {}).items()}
            self.known[name] = case["fingerprint"], Expectation(values, plan, ranges)


def main() -> None:
    parser = argparse.ArgumentParser("python -m parity.recording", description="Record PyTorch.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", type=str.lower, choices=PRECISIONS, default=PRECISIONS[0])
    parser.add_argument("--weights", type=weights_path, help="record this checkpoint alone")
    parser.add_argument("--data", type=Path, help="a dataset or footage, for --weights")
    parser.add_argument("--trunk", help="the DINOv2 of --weights")
    options = parser.parse_args()
    try:
        _record_as_asked(options)
    except Exception as error:
        if not (message := explained(error)):
            raise
        sys.exit(f"parity: {message}")
    print(f"Replay it with: {shlex.join(['pytest', 'parity', f'--recording={options.file}'])}")


def _record_as_asked(options: argparse.Namespace) -> None:
    file, weights = options.file, options.weights
    if file.exists() and (weights or file.resolve() != COMMITTED.resolve()):
        raise UgplError(f"{file} exists already. Choose another name, or remove it.")
    if bool(weights) != bool(options.data) or (options.trunk and not weights):
        raise UgplError("--weights and --data go together, and --trunk is for them. Give both.")
    file.parent.mkdir(parents=True, exist_ok=True)
    reference = LiveReference(options.device, options.precision)
    if not weights:
        return record(reference, ROWS, file)
    model = load_model(weights, options.data, options.trunk, reference.side.backend)
    record(reference, cases := [own_case(model, x) for x in VARIANTS], file, model)
    ranges = {k: x for case in cases for k, x in reference.expect(case).ranges.items()}
    print(*verdict_on(ranges), sep="\n")


if __name__ == "__main__":
    main()
