"""This is how pre-training's stream meets data."""

from collections.abc import Callable, Sequence

from ugpl.models.sampling import Draw, Sample, TrainingSet
from ugpl.models.task import Task


class StreamTask(Task):
    """Still images are read at each use, so nothing is cached."""

    def epoch(self, data: TrainingSet) -> Sequence:
        return data.stills

    def fill_cache(self, data: TrainingSet, mine: Callable) -> None:
        pass

    def sample(self, data: TrainingSet, draw: Draw) -> Sample:
        return draw.still(data.stills)
