"""Pseudo labels: each frame without a mask is labelled from the nearest frame with one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ugpl.backend import Backend, LabelPredictor
from ugpl.checkpoint import Checkpoint
from ugpl.data.clips import Clip, nearest
from ugpl.data.images import Size, network_input, output_map, size_of
from ugpl.inference.maps import in_batches, write_maps


def write_labels(backend: Backend, labeler: Checkpoint, clips: list[Clip], out: Path) -> None:
    predictor = backend.label_predictor(labeler.architecture, labeler.method, labeler.weights)
    side = labeler.architecture.size
    write_maps("labels", clips, out, lambda clip: labels(predictor, clip, side), backend.team)


def labels(predictor: LabelPredictor, clip: Clip, side: int) -> Iterator[tuple[int, np.ndarray]]:
    """A label for every frame. Given masks stay as they are."""
    for index, mask in clip.masks.items():
        yield index, mask.read()
    for (index, size), probability in in_batches(predictor.label, _inputs(predictor, clip, side)):
        yield index, output_map(probability, size)


def _inputs(
    predictor: LabelPredictor, clip: Clip, side: int
) -> Iterator[tuple[tuple[int, Size], list[np.ndarray]]]:
    positions = list(clip.masks)
    sources = {i: nearest(positions, i) for i in range(clip.length) if i not in clip.masks}
    references = clip.read(sources.values())  # a second reader, which runs ahead of the first
    current, features, mask = -1, np.empty(0), np.empty(0)
    for (index, source), frame in zip(sources.items(), clip.read(sources), strict=True):
        if source != current:
            current = source
            features = predictor.encode(
                np.ascontiguousarray(network_input(next(references), side)[None])
            )[0]
            mask = network_input(clip.masks[source].read(), side)
        yield (index, size_of(frame)), [features, mask, network_input(frame, side)]
