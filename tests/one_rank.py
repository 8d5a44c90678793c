"""One of two ranks, for test_ranks.py. It saves what it computed, and then rank 1 is killed."""

import os
import pickle
import signal
import sys
from pathlib import Path

import numpy as np

from ugpl.backends.constants import LARGEST_SCALE
from ugpl.backends.opening import open_rank
from ugpl.backends.trainer import Trainer
from ugpl.backends.trial import random_batch, random_weights
from ugpl.models.registry import preset

CONFIG, RATES = preset("tiny", "paper"), {"pretrain": 0.01, "saliency": 0.01, "discriminator": 1e-3}


def main():
    backend = open_rank(None, "cpu", None)
    group, seen = backend.group, {}

    def trainer_of(backend, stage, kind):
        trainer = Trainer(backend, CONFIG, stage, random_weights(backend, CONFIG, stage))
        whole = random_batch(CONFIG, stage, kind)
        half = {name: x[group.positions(len(x))] for name, x in whole.items()}
        return trainer, lambda: trainer.step(kind, half, RATES)

    def state_of(trainer):
        return {"weights": trainer.weights(), "optimizer": trainer.optimizer_state()}

    alone, step = trainer_of(type(backend)("cpu", compiled=False), "saliency", "video")
    step()
    seen["alone"] = state_of(alone)
    together, step = trainer_of(backend, "saliency", "video")
    if backend.name == "mindspore":
        from parity.checks.ascend_operators import compiled_nodes

        with compiled_nodes() as seen["nodes"]:
            step()
            seen["unshared"] = state_of(together)
            together.share_statistics()
    else:
        step()
        seen["unshared"] = state_of(together)
        together.share_statistics()
    seen["first"] = state_of(together)
    for _ in range(4):
        step()
    together.share_statistics()
    seen["fifth"] = state_of(together)

    lowered = type(backend)("cpu", compiled=False, precision="fp16")
    lowered.group = group
    scaled, step = trainer_of(lowered, "pretrain", "still")
    scale = np.float32(LARGEST_SCALE if group.rank else 1)  # only one of them overflows
    scaled.load_scaler_state(scaled.scaler_state() | {"scale": scale})
    step()
    seen["skipped"] = scaled.scaler_state()["skipped"]

    Path(sys.argv[1], f"{group.rank}.pickle").write_bytes(pickle.dumps(seen))
    group.wait()
    if group.rank:
        os.kill(os.getpid(), signal.SIGKILL)
    group.wait()
    Path(sys.argv[1], "went on").touch()


if __name__ == "__main__":
    main()
