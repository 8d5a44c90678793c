"""Saliency maps, from each frame and its flow."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ugpl.backend import Backend, SaliencyPredictor
from ugpl.checkpoint import Checkpoint
from ugpl.data import flow
from ugpl.data.clips import Clip
from ugpl.data.images import Size, network_input, output_map, size_of
from ugpl.inference.maps import in_batches, write_maps
from ugpl.threads import prefetch


def write_predictions(backend: Backend, network: Checkpoint, clips: list[Clip], out: Path) -> None:
    predictor = backend.saliency_predictor(network.architecture, network.weights)
    side = network.architecture.size
    write_maps("maps", clips, out, lambda clip: predictions(predictor, clip, side))


def predictions(
    predictor: SaliencyPredictor, clip: Clip, side: int
) -> Iterator[tuple[int, np.ndarray]]:
    def inputs(item: flow.FramePair) -> tuple[tuple[int, Size], list[np.ndarray]]:
        index, frame, pair = item
        picture = flow.picture(flow.flow_of(clip, index, pair, side))
        return (index, size_of(frame)), [network_input(frame, side), network_input(picture, side)]

    prepared = prefetch(inputs, flow.frame_pairs(clip.read()))
    for (index, size), probability in in_batches(predictor.predict, prepared):
        yield index, output_map(probability, size)
