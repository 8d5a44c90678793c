"""The time of each stage's training step and of prediction, on one device, without the data.

python -m benchmarks.speed [--backend NAME] [--device DEVICE] [--precision P] [--model NAME]
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable

import numpy as np

from ugpl import api
from ugpl.backend import NETWORKS, Backend, in_words
from ugpl.config import MODELS, Config
from ugpl.failures import explained
from ugpl.inference.maps import BATCH
from ugpl.training.trial import random_batch, random_weights


def measure(title: str, images: int, run: Callable[[], object], repeats: int) -> None:
    """The first call includes any compilation. The second is a warm-up."""
    seconds = []
    for _ in range(repeats + 2):
        started = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - started)
    least, median, most = np.percentile(seconds[2:], (0, 50, 100))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{title:<10}{images:>6}{seconds[0]:>9.1f}{median:>10.3f}{least:>9.3f}{most:>9.3f}"
        f"{images / median:>10.1f}{peak:>9.1f}",
        flush=True,
    )


def time_step(backend: Backend, config: Config, stage: str, repeats: int) -> None:
    kind = "still" if stage == "pretrain" else "video"
    trainer = backend.trainer(stage, config, random_weights(backend, config, stage))
    batch, rates = random_batch(config, stage, kind), dict.fromkeys(NETWORKS[stage], 1e-4)

    def step() -> None:
        trainer.step(kind, batch, rates)
        trainer.read_metrics()  # which waits for the device

    measure(stage, getattr(config, stage).batch, step, repeats)


def time_prediction(backend: Backend, config: Config, repeats: int) -> None:
    weights = random_weights(backend, config, "saliency")["saliency"]
    predictor = backend.saliency_predictor(config.architecture, weights)
    batch = random_batch(config, "saliency", "video")
    frame, flow = (batch[name][:1].repeat(BATCH, 0) for name in ("frame", "flow"))
    measure("predict", BATCH, lambda: predictor.predict(frame, flow), repeats)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed")
    for option in ("--backend", "--device", "--precision"):
        parser.add_argument(option)
    parser.add_argument("--model", choices=MODELS, help="default: full, or small on a CPU")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    try:
        backend = api.open_backend(options.backend, options.device, options.precision)
        config = MODELS[options.model or ("small" if backend.chip.kind == "cpu" else "full")](
            "paper"
        )
        print(f"{config.model}, in {in_words(backend)}. Times are in seconds.")
        print("           batch    first    median    least     most  images/s  host GB")
        for stage in NETWORKS:
            time_step(backend, config, stage, max(options.repeats, 1))
            backend.release()
        time_prediction(backend, config, max(options.repeats, 1))
    except Exception as error:
        if not (message := explained(error)):
            raise
        sys.exit(message)


if __name__ == "__main__":
    main()
