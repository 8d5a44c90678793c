"""One frame at each stage of the method, as in the paper's Figs. 4 and 5."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ugpl.backend import Backend
from ugpl.checkpoint import Checkpoint
from ugpl.data import flow
from ugpl.data.clips import Clip, nearest
from ugpl.data.images import network_input, output_map, read_picture, resize, size_of

Pictures = dict[str, np.ndarray]


def frame_pictures(clip: Clip, index: int, side: int) -> Pictures:
    """The frame, its flow and, if it has one, its mask."""
    first = max(min(index, clip.length - 2), 0)  # the last frame repeats the flow before it
    frames = list(clip.read(range(first, min(first + 2, clip.length))))
    frame = frames[index - first]
    motion = flow.picture(flow.flow_of(clip, index, (frames[0], frames[-1]), side))
    mask = {"mask": clip.masks[index].read()} if index in clip.masks else {}
    return {"frame": frame, "flow": motion, **mask}


def map_picture(maps: Path, clip: Clip, index: int) -> np.ndarray:
    return read_picture(maps / clip.name / clip.map_name(index), "L")


class TrainingStrips:
    """Shows what those of a run's networks that exist make of a training frame."""

    def __init__(
        self, backend: Backend, networks: Mapping[str, Checkpoint], labels: Path, side: int
    ) -> None:
        self.labels, self.side = labels, side
        labeler, critic, saliency = map(networks.get, ("labeler", "discriminator", "saliency"))
        if labeler and labeler.method.guided:  # it has no UADDM to show
            labeler = None
        self.labeler = labeler and backend.label_predictor(
            labeler.architecture, labeler.method, labeler.weights
        )
        self.critic = critic and backend.confidence_predictor(critic.architecture, critic.weights)
        self.saliency = saliency and backend.saliency_predictor(
            saliency.architecture, saliency.weights
        )

    def __call__(self, clip: Clip, every: int, index: int) -> Pictures:
        pictures = frame_pictures(clip, index, self.side)
        label = pictures["pseudo label"] = map_picture(self.labels, clip, index)
        frame, outputs = self._input(pictures["frame"]), {}
        if self.labeler:
            source = nearest(list(clip.thinned(every).masks), index)
            features = self.labeler.encode(self._input(next(clip.read([source]))))
            mask, target = clip.masks[source].read(), pictures.get("mask", label)
            outputs["uncertain pixels"] = self.labeler.uncertain(
                features, self._input(mask), frame, self._input(target)
            )
        if self.critic:
            outputs["confidence"] = self.critic.predict(self._input(label))
        if self.saliency:
            outputs["prediction"] = self.saliency.predict(frame, self._input(pictures["flow"]))
        size = size_of(label)
        pictures["flow"] = resize(pictures["flow"], size)
        return pictures | {
            name: output_map(output[0].astype(np.float32), size) for name, output in outputs.items()
        }

    def _input(self, picture: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(network_input(picture, self.side)[None])
