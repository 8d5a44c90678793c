"""The tracker labels every object of a clip, and says what each frame's labels depend on."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.digests import content_digest
from ugpl.data.objects import Objects
from ugpl.formats.ledger import digest_of
from ugpl.inference.engine import Engine
from ugpl.models.registry import task_of
from ugpl.models.task import Predictors
from ugpl.models.tracker.following import exclusive, followed
from ugpl.models.tracker.gaps import gaps_of


class Tracking:
    """Several objects are each seen at a smaller size, so that they share the time."""

    def __init__(self, engine: Engine, trunk: str | None = None) -> None:
        @cache
        def prepared(several: bool) -> tuple[Predictors, int]:
            own = engine.faster() if several else engine
            if own.checkpoint.trunk and not own.checkpoint.trunk.weights:
                own = own.with_trunk(trunk)
            return own.predictors([]), task_of(own.checkpoint).input_side

        self._prepared = prepared
        self._weights = content_digest([engine.file])

    def labels(
        self, clip: Clip, objects: Objects, wanted: Collection[int] | None = None
    ) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        """Yield each wanted frame's position, with each object's label. No two overlap."""
        groups = defaultdict(list)  # of the objects that are masked on the same frames
        for name, masks in objects.items():
            groups[tuple(masks)].append(name)
        network, names = (
            self._prepared(len(objects) > 1),
            [x for each in groups.values() for x in each],
        )
        streams = (
            followed(*network, clip, [objects[x] for x in each], wanted) for each in groups.values()
        )
        for found in zip(*streams, strict=True):
            index, labels = found[0][0], [grey for _, each in found for grey in each]
            given = [n for n, name in enumerate(names) if index in objects[name]]
            yield index, dict(zip(names, exclusive(labels, given), strict=True))

    def sources(self, clip: Clip, objects: Objects) -> list[str]:
        """Return a digest for each frame, which changes if its labels may."""
        each = []
        for name, masks in objects.items():
            own = {index: digest_of(name, mask.digest) for index, mask in masks.items()}
            shown = [index for index, mask in masks.items() if not mask.is_empty()]
            for gap in gaps_of(list(masks), clip.length):
                read = [(x, masks[x].digest) for x in (*gap.ends, *gap.references(shown))]
                own |= dict.fromkeys(gap.frames, digest_of(name, self._weights, read))
            each.append(own)
        return [digest_of(clip.digest, *(x[index] for x in each)) for index in range(clip.length)]
