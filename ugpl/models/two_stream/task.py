"""This is how the paper's saliency network meets data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ugpl.data import flow
from ugpl.data.clips import Clip
from ugpl.data.images import network_input, size_of
from ugpl.models.sampling import Draw, Sample, TrainingSet
from ugpl.models.task import Prepared, Task
from ugpl.system.threads import prefetch


class TwoStreamTask(Task):
    cached = ("frame", "mask", "flow")

    def epoch(self, data: TrainingSet) -> Sequence:
        return data.pseudo

    def fill_cache(self, data: TrainingSet, mine: Callable) -> None:
        def arrays(clip: Clip, index: int, frame: np.ndarray, pair: tuple) -> Sample:
            motion = flow.flow_of(clip, index, pair, self.side)
            return [*data.frame_and_mask(clip, index, frame), motion]

        data.cache.fill(mine(data.labelled + data.pseudo), self.cached, flow.pairs_in, arrays)

    def sample(self, data: TrainingSet, draw: Draw) -> Sample:
        """Draw a labelled frame and a pseudo-labelled one, or else two still images."""
        if draw.step == "still":
            first, second = (replace(draw, turn=2 * draw.turn + n) for n in (0, 1))
            return first.still(data.stills) + second.still(data.stills)
        sample = []
        for name, frames in (("labelled", data.labelled), ("pseudo", data.pseudo)):
            frame, mask, motion = data.cache.get(frames[draw.pick(name, len(frames))], *self.cached)
            view = draw.view()
            picture = flow.picture(motion, reverse_x=view.flipped and self.method.flip_motion)
            sample += [view(frame), view(picture), view(mask)]
        return sample

    def inputs(self, clip: Clip, indices: list[int] | None = None) -> Iterator[Prepared]:
        def prepared(item: flow.FramePair) -> Prepared:
            index, frame, pair = item
            pictures = {
                "frame": frame,
                "flow": flow.picture(flow.flow_of(clip, index, pair, self.side)),
            }
            return (index, size_of(frame)), {
                k: network_input(x, self.side) for k, x in pictures.items()
            }

        return prefetch(prepared, flow.pairs_in(clip, indices))
