"""A recording keeps the reference's expectations in a file, for a host that has no PyTorch.

python -m parity.recording FILE [--device cuda] [--precision fp32]
"""

import argparse
import json
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np

from parity.cases.rows import Case
from parity.cases.table import ROWS
from parity.checks.clearance import Clearance
from parity.checks.observations import Key
from parity.checks.sketch import RECORDED_BINS, fold
from parity.checks.verdicts import Expectation, Expected
from parity.references.live import PRECISIONS, LiveReference, Reference
from ugpl.errors import UgplError
from ugpl.system.console import progress
from ugpl.system.files import replacing

COMMITTED = Path(__file__).with_name("recording.npz")


def fingerprint(case: Case) -> int:
    """Of a config, only the networks and the equations matter to a case."""
    config = getattr(case, "config", None)
    return zlib.crc32(repr((case, config and (config.architecture, config.method))).encode())


def record(reference: Reference, cases: list[Case], path: Path) -> None:
    index, sketches, scales, nudges = {}, [], [], [np.zeros(0, np.int16)]
    with progress("record", len(cases)) as advance:
        for case in cases:
            expectation = reference.expect(case)
            keys = []
            for key, value in expectation.values.items():
                sketches.append(fold(value.sketch, RECORDED_BINS))
                scales.append((value.norm, value.noise))
                keys.append([*key, sketches[-1].size])
            plan = []
            for step in expectation.plan:
                nudges += step.nudges.values()
                plan.append([step.draw, {name: x.size for name, x in step.nudges.items()}])
            index[case.name] = {"fingerprint": fingerprint(case), "keys": keys, "plan": plan}
            advance(case.name)
    text = json.dumps({"reference": reference.description, "cases": index})
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(
            file,
            index=np.frombuffer(text.encode(), np.uint8),
            sketches=np.concatenate(sketches).astype(np.float32),
            scales=np.array(scales, np.float32),
            nudges=np.concatenate(nudges),
        )


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.known: dict[str, tuple[int, Expectation]] = {}
        try:
            with np.load(path) as file:
                self._read(dict(file))
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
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
            self.known[name] = case["fingerprint"], Expectation(values, plan)


def main() -> None:
    parser = argparse.ArgumentParser("python -m parity.recording", description="Record PyTorch.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", type=str.lower, choices=PRECISIONS, default=PRECISIONS[0])
    options = parser.parse_args()
    try:
        if options.file.exists() and options.file.resolve() != COMMITTED.resolve():
            raise UgplError(f"{options.file} exists already. Choose another name, or remove it.")
        options.file.parent.mkdir(parents=True, exist_ok=True)
        record(LiveReference(options.device, options.precision), ROWS, options.file)
    except (UgplError, OSError) as error:
        sys.exit(f"parity: {error}")
    print(f"Replay it with: pytest parity --recording={options.file}")


if __name__ == "__main__":
    main()
