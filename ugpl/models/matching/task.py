"""This is how the paper's labeler meets data."""

from collections.abc import Iterator

import numpy as np

from ugpl.data.clips import Clip, nearest
from ugpl.data.images import network_input, output_map, size_of
from ugpl.models.sampling import Draw, Sample, TrainingSet
from ugpl.models.task import Arrays, Maps, Predictors, Prepared, Task, maps_from, on_one

MAX_REFERENCE_GAP = 2  # labelled frames


class MatchingTask(Task):
    def sample(self, data: TrainingSet, draw: Draw) -> Sample:
        """Draw a reference and the frame to label. A clip's only mask is its own reference."""
        if draw.step == "still":
            return draw.still(data.stills)
        target = draw.pick("labelled", len(data.labelled))
        clip, index = data.labelled[target]
        around = data.labelled[max(target - MAX_REFERENCE_GAP, 0) : target + MAX_REFERENCE_GAP + 1]
        others = [other for owner, other in around if owner is clip and other != index]
        chosen = int(draw.random.choice(others or [index])), index
        return [
            x for i in chosen for x in map(draw.view(), data.cache.get((clip, i), "frame", "mask"))
        ]

    def run(self, predictors: Predictors, clip: Clip) -> Maps:
        bare = [index for index in range(clip.length) if index not in clip.masks]
        return maps_from(predictors("label"), self._with_references(predictors, clip, bare))

    def explain(self, predictors: Predictors, clip: Clip, index: int, shown: Arrays) -> Arrays:
        """Show the pixels that Eq. 6 would weigh more, against the mask or else the label."""
        (_, size), inputs = next(self._with_references(predictors, clip, [index]))
        mask = network_input(shown.get("mask", shown["pseudo label"]), self.side)
        weight = on_one(predictors("uncertainty"), **inputs, mask=mask)
        return {"uncertain pixels": output_map((weight > 1).astype(np.float32), size)}

    def _with_references(
        self, predictors: Predictors, clip: Clip, indices: list[int]
    ) -> Iterator[Prepared]:
        """Pair each frame with the nearest mask, whose frame is encoded only once."""
        positions, current = list(clip.masks), -1
        sources = [nearest(positions, index) for index in indices]
        references = clip.read(sources)  # a second reader, which runs ahead of the first
        for source, (index, frame) in zip(sources, clip.read_numbered(indices), strict=True):
            if source != current:
                current, picture = source, network_input(next(references), self.side)
                reference = {
                    "features": on_one(predictors("encode_reference"), reference=picture),
                    "reference_mask": network_input(clip.masks[source].read(), self.side),
                }
            yield (index, size_of(frame)), reference | {"frame": network_input(frame, self.side)}
