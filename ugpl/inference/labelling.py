"""A labeler gives a pseudo label to each frame that has no mask."""

from collections.abc import Callable
from functools import reduce
from heapq import merge
from operator import itemgetter

import numpy as np

from ugpl.backends.backend import Backend
from ugpl.backends.predictor import predictors_of
from ugpl.data.clips import Clip
from ugpl.formats.checkpoint import Checkpoint
from ugpl.models.registry import task_of
from ugpl.models.task import Maps


def labelling(backend: Backend, labeler: Checkpoint) -> Callable[[Clip], Maps]:
    """Return a function that labels every frame of a clip. Given masks stay as they are."""
    task, predictors = task_of(labeler), predictors_of(backend, labeler)

    def of_one_object(clip: Clip) -> Maps:
        given = ((index, mask.read()) for index, mask in clip.masks.items())
        made = (x for x in task.run(predictors, clip) if x[0] not in clip.masks)
        return merge(given, made, key=itemgetter(0))

    def of_all_objects(clip: Clip) -> Maps:
        for objects in zip(*map(of_one_object, clip.by_object()), strict=True):
            yield objects[0][0], reduce(np.maximum, (grey for _, grey in objects))

    return of_all_objects
