"""This is how the guided labeler meets data."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ugpl.config.schema import NetworkSettings
from ugpl.data.clips import Clip
from ugpl.data.images import Box, Size, network_input, resize, size_of
from ugpl.models.guided import focus
from ugpl.models.guided.priors import Prior, masked_priors, unmasked_priors
from ugpl.models.sampling import Draw, Sample, TrainingSet
from ugpl.models.task import Arrays, Maps, Predictor, Predictors, Task, in_batches, on_one

SHARPNESS = 1.25  # on the logit. The network learns from worse priors, and so hedges too much.


class GuidedTask(Task):
    cached = ("sharp-frame", "prior", "sharp-mask")  # all of one size

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.input_side = focus.view_side(self.side)

    def fill_cache(self, data: TrainingSet, mine: Callable) -> None:
        """Store each masked frame, the prior that its neighbours give it, and its mask."""

        def read(clip: Clip, indices: list[int]) -> Iterator[Prior]:
            wanted = set(indices)
            return (item for item in masked_priors(clip, self.side) if item[0] in wanted)

        def shrunk(clip: Clip, index: int, frame: np.ndarray, prior: np.ndarray) -> Sample:
            scale = min(focus.SHARP_HEADROOM * self.side / max(size_of(frame)), 1)
            width, height = (max(round(scale * length), 1) for length in size_of(frame))
            return [resize(x, (width, height)) for x in (frame, prior, clip.masks[index].read())]

        data.cache.fill(mine(data.labelled), self.cached, read, shrunk)

    def sample(self, data: TrainingSet, draw: Draw) -> Sample:
        chosen = data.labelled[draw.pick("labelled", len(data.labelled))]
        frame, prior, mask = data.cache.get(chosen, *self.cached)
        return focus.training_crop(draw.random, frame, prior, mask, self.side)

    def run(self, predictors: Predictors, clip: Clip) -> Maps:
        """Label each frame from the masks on both sides of it."""
        both_ways = partial(_both_ways, predictors("predict"))

        def label_now(frame: np.ndarray, prior: np.ndarray) -> np.ndarray:
            (_, box, size), inputs = self._cut_out(0, frame, prior)
            return focus.pasted(on_one(both_ways, **inputs), box, size)

        crops = (self._cut_out(*item) for item in unmasked_priors(clip, self.side, label_now))
        return (
            (i, focus.pasted(x, box, size)) for (i, box, size), x in in_batches(both_ways, crops)
        )

    def _cut_out(
        self, index: int, frame: np.ndarray, prior: np.ndarray
    ) -> tuple[tuple[int, Box, Size], Arrays]:
        box = focus.box_around(prior, size_of(frame))
        frame_part, prior_part = (network_input(x, self.input_side, box) for x in (frame, prior))
        return (index, box, size_of(frame)), {"frame": frame_part, "prior": prior_part}


def sharpened(probability: np.ndarray) -> np.ndarray:
    raised = probability**SHARPNESS
    return raised / (raised + (1 - probability) ** SHARPNESS)


def _both_ways(predict: Predictor, **inputs: np.ndarray) -> np.ndarray:
    """Average the answers for the inputs and for their mirror image."""
    mirrored = predict(**{name: np.ascontiguousarray(x[..., ::-1]) for name, x in inputs.items()})
    return sharpened((predict(**inputs) + mirrored[..., ::-1]) / 2)
