"""This is how the discriminator meets data."""

from ugpl.data.clips import Clip
from ugpl.data.images import network_input, output_map, size_of
from ugpl.models.task import Arrays, Predictors, Task, on_one


class DiscriminatorTask(Task):
    def explain(self, predictors: Predictors, clip: Clip, index: int, shown: Arrays) -> Arrays:
        """Show how far each pixel of the pseudo label is trusted, which is Eq. 13's weight."""
        label = shown["pseudo label"]
        confidence = on_one(predictors("predict"), label=network_input(label, self.side))
        return {"confidence": output_map(confidence, size_of(label))}
