"""Pseudo labels: one for each frame without a mask."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from heapq import merge
from operator import itemgetter
from pathlib import Path

import numpy as np

from ugpl.backend import Backend, LabelPredictor, RefinePredictor
from ugpl.checkpoint import Checkpoint
from ugpl.data import focus
from ugpl.data.clips import Clip, nearest
from ugpl.data.images import Box, Size, network_input, output_map, size_of
from ugpl.data.priors import unmasked_priors
from ugpl.inference.maps import in_batches, write_maps

SHARPNESS = 1.25  # on the logit. The refiner learns from worse priors, and so hedges too much.


def write_labels(backend: Backend, labeler: Checkpoint, clips: list[Clip], out: Path) -> None:
    write_maps("labels", clips, out, labelling(backend, labeler), backend.team)


def labelling(
    backend: Backend, labeler: Checkpoint
) -> Callable[[Clip], Iterator[tuple[int, np.ndarray]]]:
    """A function that gives a label for each of a clip's frames, in order."""
    architecture, weights = labeler.architecture, labeler.weights
    label: Callable[..., Iterator[tuple[int, np.ndarray]]]
    if labeler.method.guided:
        label = partial(refined, backend.refine_predictor(architecture, weights))
    else:
        label = partial(labels, backend.label_predictor(architecture, labeler.method, weights))

    def union(clip: Clip) -> Iterator[tuple[int, np.ndarray]]:
        each = (label(part, architecture.size) for part in clip.by_object())
        for objects in zip(*each, strict=True):
            yield objects[0][0], reduce(np.maximum, (grey for _, grey in objects))

    return union


def _among_masks(
    made: Iterator[tuple[int, np.ndarray]], clip: Clip
) -> Iterator[tuple[int, np.ndarray]]:
    given = ((index, mask.read()) for index, mask in clip.masks.items())
    return merge(given, made, key=itemgetter(0))


def refined(predictor: RefinePredictor, clip: Clip, side: int) -> Iterator[tuple[int, np.ndarray]]:
    """From the masks on both sides of each frame. Given masks stay as they are."""

    def inputs(frame: np.ndarray, prior: np.ndarray) -> tuple[tuple[Box, Size], list[np.ndarray]]:
        box = focus.box_around(prior, size_of(frame))
        pictures = [network_input(x, focus.view_side(side), box) for x in (frame, prior)]
        return (box, size_of(frame)), pictures

    def both_ways(*pictures: np.ndarray) -> np.ndarray:
        mirrored = predictor.refine(*(np.ascontiguousarray(x[..., ::-1]) for x in pictures))
        return sharpened((predictor.refine(*pictures) + mirrored[..., ::-1]) / 2)

    def label_now(frame: np.ndarray, prior: np.ndarray) -> np.ndarray:
        place, probability = next(in_batches(both_ways, [inputs(frame, prior)], size=1))
        return focus.pasted(probability, *place)

    def prepared() -> Iterator[tuple[tuple[int, tuple[Box, Size]], list[np.ndarray]]]:
        for index, frame, prior in unmasked_priors(clip, side, label_now):
            place, pictures = inputs(frame, prior)
            yield (index, place), pictures

    made = in_batches(both_ways, prepared())
    return _among_masks(((i, focus.pasted(x, *place)) for (i, place), x in made), clip)


def sharpened(probability: np.ndarray) -> np.ndarray:
    raised = probability**SHARPNESS
    return raised / (raised + (1 - probability) ** SHARPNESS)


def labels(predictor: LabelPredictor, clip: Clip, side: int) -> Iterator[tuple[int, np.ndarray]]:
    """From the mask nearest to each frame. Given masks stay as they are."""
    made = in_batches(predictor.label, _inputs(predictor, clip, side))
    return _among_masks(((index, output_map(x, size)) for (index, size), x in made), clip)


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
            features = predictor.encode(network_input(next(references), side)[None])[0]
            mask = network_input(clip.masks[source].read(), side)
        yield (index, size_of(frame)), [features, mask, network_input(frame, side)]
