"""A stage's length and learning rates are functions of the step."""

import math
from dataclasses import replace

from ugpl.config.schema import Schedule, Stage


def total_steps(schedule: Schedule, epoch_steps: int) -> int:
    if schedule.steps and schedule.full_at:
        share = min(epoch_steps * schedule.batch / schedule.full_at, 1)
        return math.ceil(schedule.steps * math.sqrt(share))
    return schedule.steps or (schedule.epochs or 0) * epoch_steps


def shortened(schedule: Stage, times: int) -> Stage:
    steps, epochs = (x and math.ceil(x / times) for x in (schedule.steps, schedule.epochs))
    drops = tuple(math.ceil(epoch / times) for epoch in schedule.drops)
    return replace(schedule, steps=steps, epochs=epochs, drops=drops)


def rate_factor(schedule: Schedule, step: int, epoch_steps: int) -> float:
    """Return the share of the initial learning rate at this step, counted from 0."""
    factor = 0.1 ** sum(step // epoch_steps >= epoch for epoch in schedule.drops)
    if schedule.cosine:
        factor *= (1 + math.cos(math.pi * step / total_steps(schedule, epoch_steps))) / 2
    return factor * min((step + 1) / (schedule.warmup + 1), 1)
