"""The one training loop, for every stage and both frameworks."""

import math
import time
from collections.abc import Callable

from ugpl.backend import NETWORKS, Trainer
from ugpl.config import Config, Schedule
from ugpl.console import progress
from ugpl.data.batches import Batches
from ugpl.errors import UgplError
from ugpl.threads import WORKERS, prefetch
from ugpl.training.schedule import rate_factor, total_steps

LOG_STEPS = 10


def fit(trainer: Trainer, batches: Batches, config: Config, log: Callable[[dict], None]) -> None:
    stage = batches.stage
    schedule: Schedule = getattr(config, stage)
    total = total_steps(schedule, batches.epoch_steps)
    initial = {
        network: config.discriminator_rate if network == "discriminator" else schedule.rate
        for network in NETWORKS[stage]
    }
    started = time.monotonic()
    with progress(stage, total) as advance:
        for step, (kind, batch) in enumerate(prefetch(batches, range(total), max(WORKERS // 2, 1))):
            factor = rate_factor(schedule, step, batches.epoch_steps)
            trainer.step(kind, batch, {network: rate * factor for network, rate in initial.items()})
            done = step + 1
            if done % LOG_STEPS and done < total:
                advance()
                continue
            losses = trainer.read_metrics()
            if not all(map(math.isfinite, losses.values())):
                raise UgplError(
                    f"The {stage} loss is not finite by step {done}. "
                    f"Start a new run with a lower --{stage}.rate."
                )
            seconds = round(time.monotonic() - started, 1)
            log(
                {
                    "stage": stage,
                    "step": done,
                    "seconds": seconds,
                    "rate": schedule.rate * factor,
                    **losses,
                }
            )
            advance(f"loss {losses['loss']:.3f}")
