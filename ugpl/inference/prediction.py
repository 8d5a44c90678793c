"""Saliency maps, from each frame and its flow."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ugpl import ledger
from ugpl.backend import SaliencyPredictor
from ugpl.checkpoint import Checkpoint
from ugpl.data import flow
from ugpl.data.checks import checked
from ugpl.data.clips import Clip
from ugpl.data.digests import content_digest, footage_listing_digest
from ugpl.data.findings import Findings
from ugpl.data.images import Size, network_input, output_map, size_of
from ugpl.data.pairing import with_flow
from ugpl.errors import some
from ugpl.inference.engine import Engine
from ugpl.inference.maps import BATCH, in_batches, write_maps
from ugpl.ledger import Entry
from ugpl.team import Team
from ugpl.threads import ahead, prefetch

Prepared = tuple[tuple[int, Size], list[np.ndarray]]  # a position and size; frame and flow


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


def map_entries(clips: list[Clip], engine: Engine) -> dict[str, Entry]:
    shared = {"weights": content_digest([engine.file]), "precision": "int8" * engine.int8}
    # An early checkpoint does not say what it saw, but the run that it lies in does.
    run = engine.file.resolve().parent
    stored = {} if engine.network.seen else ledger.run_record(run).get("footage", {})
    early = {stored.get(name) for name in ledger.early_training_names(run)} if stored else set()
    return {
        clip.name: Entry(
            "maps",
            shared | {"footage": clip.digest, "flow": content_digest(clip.flow.values())},
            trained_on=clip.digest in engine.network.seen
            or (bool(early) and footage_listing_digest(clip) in early),
        )
        for clip in clips
    }


def write_predictions(
    predictor: SaliencyPredictor, side: int, clips: list[Clip], out: Path, team: Team
) -> None:
    def maps_of(clip: Clip) -> Iterator[tuple[int, np.ndarray]]:
        return predictions(predictor, ahead(network_inputs(clip, side), 2 * BATCH))

    write_maps("maps", clips, out, maps_of, team)


def network_inputs(clip: Clip, side: int) -> Iterator[Prepared]:
    return prefetch(lambda item: prepared(clip, side, *item), flow.frame_pairs(clip.read()))


def prepared(clip: Clip, side: int, index: int, frame: np.ndarray, pair: tuple) -> Prepared:
    picture = flow.picture(flow.flow_of(clip, index, pair, side))
    return (index, size_of(frame)), [network_input(frame, side), network_input(picture, side)]


def predictions(
    predictor: SaliencyPredictor, inputs: Iterator[Prepared]
) -> Iterator[tuple[int, np.ndarray]]:
    def enlarged(result: tuple[tuple[int, Size], np.ndarray]) -> tuple[int, np.ndarray]:
        (index, size), probability = result
        return index, output_map(probability, size)

    return prefetch(enlarged, in_batches(predictor.predict, inputs), held=BATCH)
