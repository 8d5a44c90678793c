"""`ugpl doctor` runs this in a process of its own, since MindSpore holds to one device.

python -m ugpl.cli.probe BACKEND [DEVICE [PRECISION]]

Without a device, it lists the accelerators. Its answer is a line of JSON.
"""

import json
import math
import sys
import time

import numpy as np

from ugpl.backends.backend import Backend
from ugpl.backends.constants import FIRST_SCALE
from ugpl.backends.opening import open_backend
from ugpl.backends.trainer import Trainer
from ugpl.backends.trial import random_batch, random_weights
from ugpl.errors import UgplError
from ugpl.models.registry import preset
from ugpl.system.failures import explained


def take_a_step(backend: Backend) -> dict:
    """Take a step of the paper's labeler, which has matrix products as well as convolutions."""
    config, started = preset("tiny", "paper"), time.monotonic()
    start = random_weights(backend, config, "labeler")
    trainer = Trainer(backend, config, "labeler", start)
    for _ in range(int(math.log2(FIRST_SCALE))):  # float16 skips steps until its scale suits
        trainer.step("video", random_batch(config, "labeler", "video"), {"labeler": 0.01})
        if trainer.scaler_state().get("steady", 1):
            break
    loss, weights = trainer.read_metrics()[-1]["loss"], trainer.weights()["labeler"]
    if not (math.isfinite(loss) and all(np.isfinite(x).all() for x in weights.values())):
        raise UgplError("A training step gave values that are not finite.")
    if np.array_equal(weights["cfgmm.project.weight"], start["labeler"]["cfgmm.project.weight"]):
        raise UgplError("A training step left the weights as they were.")
    return {"on": str(backend), "loss": loss, "seconds": time.monotonic() - started}


def answer(name: str, device: str | None = None, precision: str | None = None) -> dict:
    try:
        backend = open_backend(name, device or "cpu", precision)
        return take_a_step(backend) if device else {"accelerators": backend.devices.accelerators()}
    except Exception as error:
        first_line = next(iter(str(error).strip().splitlines()), "")
        return {"error": explained(error) or f"{type(error).__name__}: {first_line}"}


if __name__ == "__main__":
    print("\n" + json.dumps(answer(*sys.argv[1:])))
