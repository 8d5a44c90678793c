"""This is how `dino`'s head meets still images."""

from collections.abc import Sequence

from ugpl.data.clips import Frame
from ugpl.models.dino.task import DinoTask
from ugpl.models.sampling import Draw, Sample, TrainingSet


class DinoStillsTask(DinoTask):
    def epoch(self, data: TrainingSet) -> Sequence:
        return data.stills

    def frames(self, data: TrainingSet) -> list[Frame]:
        return []

    def others(self, data: TrainingSet) -> list[Frame]:
        return []

    def sample(self, data: TrainingSet, draw: Draw) -> Sample:
        return self.still(data, draw, "stills")
