"""A strip shows one frame at each stage of the method, as in the paper's Figs. 4 and 5."""

from collections.abc import Iterable
from pathlib import Path

from ugpl.backends.backend import Backend
from ugpl.backends.predictor import predictors_of
from ugpl.config.schema import Config
from ugpl.data import flow
from ugpl.data.clips import Clip
from ugpl.data.images import resize, size_of
from ugpl.formats.checkpoint import Checkpoint
from ugpl.models.registry import task_of
from ugpl.models.task import Arrays


def frame_pictures(clip: Clip, index: int, side: int) -> Arrays:
    """Return the frame, its flow and, if it has one, its mask."""
    _, frame, pair = next(flow.pairs_in(clip, [index]))
    motion = resize(flow.picture(flow.flow_of(clip, index, pair, side)), size_of(frame))
    mask = {"mask": clip.masks[index].read()} if index in clip.masks else {}
    return {"frame": frame, "flow": motion, **mask}


def map_pictures(maps: Path, side: int, clip: Clip, index: int) -> Arrays:
    return frame_pictures(clip, index, side) | {"prediction": clip.read_map(maps, index)}


class TrainingStrips:
    """It shows what each of a run's networks makes of a training frame."""

    def __init__(
        self, backend: Backend, networks: Iterable[Checkpoint], labels: Path, config: Config
    ) -> None:
        self.labels, self.side, self.every = labels, config.architecture.size, config.every
        self.networks = [(x.network, task_of(x), predictors_of(backend, x)) for x in networks]

    def __call__(self, clip: Clip, index: int) -> Arrays:
        shown = frame_pictures(clip, index, self.side)
        shown["pseudo label"] = clip.read_map(self.labels, index)
        for role, task, predictors in self.networks:
            shown |= task.explain(predictors, clip.thinned(self.every), index, shown)
            if role == "saliency":
                shown["prediction"] = task.map_of(predictors, clip, index)
        return shown
