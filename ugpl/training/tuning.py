"""`ugpl label --tune` adapts the tracker's head to the user's masks, in a short training."""

import math
from dataclasses import replace
from pathlib import Path

from ugpl.backends.backend import Backend
from ugpl.config.schema import Settings
from ugpl.data.clips import Clip
from ugpl.formats.checkpoint import Checkpoint
from ugpl.system.files import scratch_in
from ugpl.training.run_data import TrainingData
from ugpl.training.run_folder import RunFolder
from ugpl.training.settings import make_config
from ugpl.training.stage import Training
from ugpl.training.starts import Starts

STEPS = 150
MOST_MASKS = 120  # of all objects. Each costs a pass of the trunk, and 2 MB until the end.
SHARE = 0.5  # of the tuned weights in the result, so that it still knows what the masks do not show


def tune(backend: Backend, start: Checkpoint, clips: list[Clip], given: Settings, to: Path) -> None:
    """Write the tuned labeler. `start` has its trunk's weights, and the clips their objects."""
    usual = {"model": "dino", "labeler.kind": "tracker", "labeler.steps": STEPS}
    config = replace(make_config(given, **usual), architecture=start.architecture, every=1)
    every = math.ceil(sum(len(x) for clip in clips for x in clip.objects) / MOST_MASKS)
    few = [replace(x, objects=tuple(dict([*y.items()][::every]) for y in x.objects)) for x in clips]
    with scratch_in(to.parent) as scratch:
        starts = Starts.of(start)
        training = Training(
            backend, RunFolder(scratch, "train", config), TrainingData(few, [], []), starts
        )
        training.train("labeler")
        tuned = training.load("labeler")
    mixed = {k: x + SHARE * (tuned.weights[k] - x) for k, x in start.weights.items()}
    replace(tuned, weights=mixed).save(to)
