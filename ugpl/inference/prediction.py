"""Saliency maps, from each frame and its flow."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ugpl.backend import Backend, SaliencyPredictor
from ugpl.checkpoint import Checkpoint
from ugpl.data import flow
from ugpl.data.checks import checked
from ugpl.data.clips import Clip
from ugpl.data.findings import Findings
from ugpl.data.images import Size, network_input, output_map, size_of
from ugpl.data.pairing import with_flow
from ugpl.errors import some
from ugpl.inference.maps import in_batches, write_maps
from ugpl.threads import prefetch


def with_suitable_flow(
    clips: list[Clip], network: Checkpoint, folder: Path | None, findings: Findings
) -> list[Clip]:
    """The checked clips, with the flow in `folder`, or else the network's own kind."""
    if folder or network.flow == "dis":
        clips = with_flow(clips, folder, findings)
    clips = checked(clips, findings)
    if lacking := some(clip.name for clip in clips if clip.lacks_flow):
        if folder:
            findings.problems.append(
                f"{folder} has no flow for {lacking}. Put it in <sequence>/<frame>.flo or .png."
            )
        elif network.flow != "dis":
            findings.notes.append(
                f"These weights were trained on supplied flow, but DIS is used for {lacking}. "
                "For the best maps, give the same kind with --flow DIR."
            )
    return clips


def write_predictions(backend: Backend, network: Checkpoint, clips: list[Clip], out: Path) -> None:
    predictor = backend.saliency_predictor(network.architecture, network.weights)
    side = network.architecture.size
    write_maps("maps", clips, out, lambda clip: predictions(predictor, clip, side), backend.team)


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
