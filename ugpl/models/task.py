"""A task says how a network meets data: what to cache, how to sample, and how to run on a clip."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

from ugpl.config.schema import NetworkSettings
from ugpl.data.clips import Clip, Frame
from ugpl.data.images import Size, output_map
from ugpl.errors import UgplError
from ugpl.models.sampling import Draw, Sample, TrainingSet
from ugpl.system.threads import ahead, prefetch

Note = TypeVar("Note")

Arrays = dict[str, np.ndarray]
Predictor = Callable[..., np.ndarray]  # takes an entry point's inputs by name, as a batch
Predictors = Callable[[str], Predictor]  # gives the predictor of the entry point that is named
Maps = Iterator[tuple[int, np.ndarray]]  # frames' positions, in order, with their 8-bit maps
Prepared = tuple[tuple[int, Size], Arrays]  # a frame's position and size, and its inputs

BATCH = 4


class Task:
    """A subclass overrides the methods that its network has a use for."""

    cached: tuple[str, ...] = ("frame", "mask")  # the names of the arrays that `fill_cache` stores
    entries: tuple[str, ...] = ("predict",)  # those that an engine must prepare for `run`
    batch = BATCH  # frames that `run` gives them at once

    def __init__(self, settings: NetworkSettings) -> None:
        self.method, self.side = settings.method, settings.architecture.size
        self.input_side = self.side  # of the pictures that `predict` takes

    def epoch(self, data: TrainingSet) -> Sequence:
        """Return the items that one epoch passes over."""
        return data.labelled

    def fill_cache(self, data: TrainingSet, mine: Callable[[list[Frame]], list[Frame]]) -> None:
        """Store what `sample` will read. `mine` keeps the frames that are this rank's to store."""
        data.cache.fill(mine(data.labelled), self.cached, Clip.read_numbered, data.frame_and_mask)

    def feature_bytes(self, data: TrainingSet) -> int:
        """Return the disk that `fill_cache` takes for a trunk's features."""
        return 0

    def sample(self, data: TrainingSet, draw: Draw) -> Sample:
        """Return one sample of the step that the draw names."""
        raise NotImplementedError

    def inputs(self, clip: Clip, indices: list[int] | None = None) -> Iterator[Prepared]:
        """Yield what `predict` takes for the frames at these positions, or for all frames."""
        raise NotImplementedError

    def run(self, predictors: Predictors, clip: Clip) -> Maps:
        """Yield a map for each frame. A labeler leaves out the frames that have masks."""
        inputs = ahead(self.inputs(clip), 2 * BATCH) if clip.reads_ahead else self.inputs(clip)
        return maps_from(predictors("predict"), inputs)

    def map_of(self, predictors: Predictors, clip: Clip, index: int) -> np.ndarray:
        """Return one frame's map, for the report."""
        return next(maps_from(predictors("predict"), self.inputs(clip, [index]), size=1))[1]

    def explain(self, predictors: Predictors, clip: Clip, index: int, shown: Arrays) -> Arrays:
        """Return more pictures of a frame for the report, beside those that are `shown` already."""
        return {}


def maps_from(predict: Predictor, inputs: Iterable[Prepared], size: int = BATCH) -> Maps:
    """Run a predictor on each frame's inputs, and enlarge its answer to the frame's size."""

    def enlarged(result: tuple[tuple[int, Size], np.ndarray]) -> tuple[int, np.ndarray]:
        (index, frame_size), probability = result
        return index, output_map(probability, frame_size)

    return prefetch(enlarged, in_batches(predict, inputs, size), held=BATCH)


def on_one(predict: Predictor, **inputs: np.ndarray) -> np.ndarray:
    """Run a predictor on one sample."""
    return next(in_batches(predict, [(None, inputs)], size=1))[1]


def in_batches(
    predict: Predictor, items: Iterable[tuple[Note, Arrays]], size: int = BATCH
) -> Iterator[tuple[Note, np.ndarray]]:
    """Run a predictor on each item's inputs. A short batch is padded, to keep one graph's shape."""
    stream = iter(items)
    while batch := list(islice(stream, size)):
        outputs = predict(**stacked([x for _, x in batch] + [batch[-1][1]] * (size - len(batch))))
        if not np.isfinite(outputs).all():
            raise UgplError(
                "The network's output is not finite: its weights are damaged. Train it again."
            )
        yield from zip((note for note, _ in batch), outputs, strict=False)


def stacked(samples: Sequence[Arrays]) -> Arrays:
    return {name: np.ascontiguousarray(np.stack([x[name] for x in samples])) for name in samples[0]}


def padded_pieces(batch: Arrays, size: int) -> Iterator[Arrays]:
    """Cut a batch into the float32 batches that an exported file takes. The last is filled up."""
    count = len(next(iter(batch.values())))
    for start in range(0, count, size):
        chosen = np.minimum(np.arange(start, start + size), count - 1)
        yield {name: np.ascontiguousarray(x[chosen], np.float32) for name, x in batch.items()}
