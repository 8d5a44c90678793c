"""A stage is scored on a few validation frames as it trains. Only the log gets those scores."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ugpl.backends.backend import Backend
from ugpl.backends.predictor import Reloaded
from ugpl.data.clips import Clip
from ugpl.errors import UgplError
from ugpl.evaluation.protocol import score_pair
from ugpl.evaluation.scores import FrameScore, Score
from ugpl.formats.checkpoint import Checkpoint
from ugpl.formats.log import VALIDATION
from ugpl.formats.tensors import Weights
from ugpl.models.registry import task_of
from ugpl.system.console import say
from ugpl.training.run_data import TrainingData

FRAMES = 20  # that a saliency network is scored on
LABELLED_CLIPS = 6  # a labeler is scored on one frame of each
FARTHEST = 100  # frames into a clip, since a labeler works its way there from the start
Validate = Callable[[Weights], dict[str, float]]


def validated_clips(stage: str, data: TrainingData, every: int) -> list[Clip]:
    """Return the clips that a stage is scored on, each with only the masks that this needs.

    A labeler gets three masks: it is given the outer two, and scored on the one between.
    """
    if stage == "saliency":
        clips = _spread([x for x in data.val if x.masks], FRAMES)
        inner = [(x, [*x.masks][1:-1] or [*x.masks]) for x in clips]
        chosen = [(x, _spread(masks, FRAMES // len(clips))) for x, masks in inner]
    elif stage == "labeler":
        gap, withheld = max(every, 2), [x for x in data.train if every > 1 and not x.sparse]
        long = [(x, [*x.masks]) for x in data.val or withheld if len(x.masks) > gap]
        triples = [(x, [masks[0], masks[gap // 2], masks[gap]]) for x, masks in long]
        chosen = _spread([x for x in triples if x[1][-1] <= FARTHEST], LABELLED_CLIPS)
    else:
        chosen = []
    return [replace(x, masks={i: x.masks[i] for i in masks}) for x, masks in chosen]


def validation(backend: Backend, network: Checkpoint, clips: list[Clip]) -> Validate:
    """Return a function that scores any weights of this network. It is compiled only once."""
    task, live = task_of(network), Reloaded(backend, network)

    def frames(clip: Clip) -> Iterator[tuple[int, FrameScore]]:
        if network.network == "labeler":
            index = [*clip.masks][1]
            maps = task.run(live.predictors, clip.without_masks({index}))
            found = {index: next(grey for i, grey in maps if i == index)}
        else:
            bare = replace(clip, masks={})
            found = {i: task.map_of(live.predictors, bare, i) for i in clip.masks}
        return ((i, score_pair(grey, clip.masks[i].read())) for i, grey in found.items())

    def validate(weights: Weights) -> dict[str, float]:
        live.load(weights)
        try:
            score = Score.of_sequences(Score.of_frames(frames(clip)) for clip in clips)
        except UgplError as error:  # early statistics can overflow, and training may yet recover
            say(f"This step has no validation score. {error}")
            return {}
        return {key: getattr(score, name) for key, name in VALIDATION.items()}

    return validate


def _spread(items: list, most: int) -> list:
    """Return the middle item of each of so many equal parts."""
    count = min(most, len(items))
    return [items[math.floor(x)] for x in (np.arange(count) + 0.5) * len(items) / max(count, 1)]
