"""This is the one training loop, for every stage and both frameworks."""

import math
import signal
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ugpl.backends.ranks import ProcessGroup
from ugpl.backends.trainer import Trainer
from ugpl.config.schema import Config, Schedule
from ugpl.errors import UgplError
from ugpl.formats.tensors import Weights
from ugpl.system import console
from ugpl.system.failures import Stopped, ending_after_sigterm, stop_requests
from ugpl.system.threads import prefetch
from ugpl.training.batches import Batches
from ugpl.training.metrics import Waits
from ugpl.training.schedule import rate_factor, total_steps
from ugpl.training.state import Progress, SaveClock, SavedState

LOG_STEPS = 10
VALIDATIONS, LEAST_BETWEEN = 10, 100  # in a stage, and the steps from one to the next
GRACE_SECONDS = 120  # for the ranks to reach their next log step, and to save


@dataclass
class Loop:
    trainer: Trainer
    batches: Batches
    config: Config
    group: ProcessGroup
    state: SavedState
    progress: Progress
    validate: Callable[[Weights], dict[str, float]] | None = None  # its scores are only logged

    def fit(self, log: Callable[[dict], None]) -> dict[str, Weights]:
        """Take the steps that remain, and return the weights."""
        stage, progress, group = self.batches.stage, self.progress, self.group
        schedule: Schedule = getattr(self.config, stage)
        total = total_steps(schedule, self.batches.epoch_steps)
        clock, started = SaveClock(progress.step, total), time.monotonic() - progress.seconds
        waits = Waits()
        batches = waits.counted(prefetch(self.batches, range(progress.step, total)))
        with (
            ending_after_sigterm(GRACE_SECONDS) if group.size > 1 else nullcontext(),
            stop_requests() as stop,
            console.progress(stage, total, progress.step) as advance,
        ):
            for name, batch in batches:
                factor = rate_factor(schedule, progress.step, self.batches.epoch_steps)
                self.trainer.step(name, batch, self._rates(schedule, factor))
                progress.step += 1
                progress.seconds = time.monotonic() - started
                logs = progress.step % LOG_STEPS == 0 or progress.step == total
                stops = saves = False
                if logs or group.size == 1:  # to agree, ranks must wait for their devices
                    due = group.is_main and clock.is_due(progress.step)
                    stops, saves = group.any(bool(stop.number), due)
                if logs:
                    # Several ranks save only here. At fixed steps, so that saving changes nothing.
                    self.trainer.share_statistics()
                if logs or stops or saves:
                    self._read_back()
                rate = schedule.rate * factor
                advance(self._log(log, rate, waits.share(), self._scores(total)) if logs else "")
                if (stops or saves) and group.is_main:
                    clock.save(progress.step, self._save)
                if stops:
                    group.wait()  # a launcher kills all ranks when the first one exits
                    raise Stopped(
                        stop.number or signal.SIGTERM,
                        f"Stopped, and saved step {progress.step} of the {stage} stage. "
                        "Run the same command to go on.",
                    )
        return self._finite_weights()

    def _rates(self, schedule: Schedule, factor: float) -> dict[str, float]:
        rates = schedule.rate * factor, self.config.discriminator_rate * factor
        return dict(zip(self.trainer.networks, rates, strict=False))

    def _read_back(self) -> None:
        """Take the losses and the loss scale from the device, and stop if they have gone wrong."""
        progress, unread = self.progress, self.trainer.read_metrics()
        means = iter(self.group.mean([loss for losses in unread for loss in losses.values()]))
        for step, losses in enumerate(unread, progress.step - len(unread) + 1):
            progress.unlogged.append({name: next(means) for name in losses})
            if not all(map(math.isfinite, progress.unlogged[-1].values())):
                raise self._diverged(f"loss is not finite at step {step}")
        progress.scaler = {name: float(x) for name, x in self.trainer.scaler_state().items()}
        # A chip that saturates shows no NaN, only an overflow that no scale cures.
        if progress.scaler.get("scale", 1) < 1:
            raise self._diverged(f"overflows float16 at any loss scale by step {progress.step}")

    def _scores(self, total: int) -> dict[str, float]:
        stage, step = self.batches.stage, self.progress.step
        between = max(LOG_STEPS * math.ceil(total / VALIDATIONS / LOG_STEPS), LEAST_BETWEEN)
        if not self.validate or total < LOG_STEPS or (step % between and step < total):
            return {}
        if scores := self.validate(self._finite_weights()[stage]):
            console.say(f"{stage}: at step {step}, validation S is {scores['val_s']:.3f}.")
        return scores

    def _log(self, log: Callable[[dict], None], rate: float, waiting: float, scores: dict) -> str:
        stage, progress = self.batches.stage, self.progress
        row = {"stage": stage, "step": progress.step, "seconds": round(progress.seconds, 1)}
        names = dict.fromkeys(name for step in progress.unlogged for name in step)
        losses = {x: fmean(step[x] for step in progress.unlogged if x in step) for x in names}
        scaler = {name: x for name, x in progress.scaler.items() if name != "steady"}
        log(row | {"waiting": round(waiting, 3), "rate": rate} | losses | scaler | scores)
        progress.unlogged = []
        return f"loss {losses['loss']:.3f}"

    def _save(self) -> None:
        self.state.save(self.trainer, self._finite_weights(), self.progress)

    def _finite_weights(self) -> dict[str, Weights]:
        """A step's loss comes before its update, and so cannot vouch for it."""
        weights = self.trainer.weights()
        if not all(np.isfinite(x).all() for tensors in weights.values() for x in tensors.values()):
            raise self._diverged(f"weights are not finite after step {self.progress.step}")
        return weights

    def _diverged(self, how: str) -> UgplError:
        stage, latest = self.batches.stage, self.state.latest
        kept = f" The last good checkpoint is in {latest}." if latest else ""
        return UgplError(f"The {stage} {how}.{kept} Start a new run with a lower --{stage}.rate.")
