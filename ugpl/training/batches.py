"""A stage's batches follow from the seed and the step alone, so a run can go on at any step."""

import math

from ugpl.backends.ranks import ALONE, ProcessGroup
from ugpl.models.registry import stage_spec
from ugpl.models.sampling import Draw, TrainingSet, seeded
from ugpl.models.task import Arrays, stacked


class Batches:
    """An epoch is one pass over the task's items. Its last batch is filled up from its first."""

    def __init__(self, stage: str, data: TrainingSet, group: ProcessGroup = ALONE) -> None:
        self.stage, self.data, self.spec = stage, data, stage_spec(data.config, stage)
        self.task, size = self.spec.task(data.config), getattr(data.config, stage).batch
        self.positions = group.positions(size)
        self.usual, *others = self.spec.steps
        self.usual_steps = math.ceil(len(self.task.epoch(data)) / size)
        self.mixed = "still" in others and data.config.method.still_steps and bool(data.stills)
        self.epoch_steps = self.usual_steps + self.mixed * math.ceil(self.usual_steps / 2)

    def __call__(self, step: int) -> tuple[str, Arrays]:
        """Return the name of the spec's step that comes here, and this rank's part of its batch."""
        epoch, offset = divmod(step, self.epoch_steps)
        stills_before = epoch * (self.epoch_steps - self.usual_steps) + self.mixed * -(-offset // 3)
        is_still = self.mixed and offset % 3 == 0
        name, turn = ("still", stills_before) if is_still else (self.usual, step - stills_before)
        config, samples = self.data.config, []
        for position in self.positions:
            random = seeded(config.seed, self.stage, step, position)
            sample = self.task.sample(
                self.data, Draw(config, self.stage, name, turn, position, random)
            )
            samples.append(dict(zip(self.spec.steps[name].inputs, sample, strict=True)))
        return name, stacked(samples)
