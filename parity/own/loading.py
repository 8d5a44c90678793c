"""A model's inputs are made from a few of the user's frames, by the code that training uses."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from parity.own.model import TRAINED_WITHIN, Model
from ugpl.backends.backend import Backend
from ugpl.backends.predictor import trunk_predictor
from ugpl.config.schema import TRAINED_STAGES
from ugpl.data import flow, layouts
from ugpl.data.cache import Cache
from ugpl.data.checks import checked
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import strictly
from ugpl.data.images import network_input, size_of, write_png
from ugpl.data.masks import Mask
from ugpl.data.stills import Still
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint, Trunk
from ugpl.formats.tensors import require_shapes
from ugpl.models.dino import looking, motion
from ugpl.models.registry import stage_spec, task_of
from ugpl.models.sampling import TrainingSet
from ugpl.models.spec import FLOW, MASK, MOTION
from ugpl.models.task import Arrays, stacked
from ugpl.system.console import say
from ugpl.training.batches import Batches
from weights_convert.checkpoints import read_checkpoint
from weights_convert.dinov2 import read_trunk, with_trunk

BATCH = 4  # with fewer images, the gradient through ASPP's pooled BatchNorm is all rounding
PREDICTED = 2
CROP = 160  # of a ResNet-50's training steps, which then fit in 16 GB


def load_model(weights: Path, data: Path, trunk: str | None, backend: Backend) -> Model:
    own = read_checkpoint(weights, backend).require((*TRAINED_STAGES, *TRAINED_WITHIN), weights)
    if damaged := [name for name, x in own.weights.items() if not np.isfinite(x).all()]:
        raise UgplError(f"{damaged[0]} of {weights} is not finite. Train or copy it again.")
    model = Model(own, {}, [])
    frozen = None
    if stage_spec(model.config, model.stage).whole and not own.trunk:  # dino's discriminator
        frozen = read_trunk(trunk or str(model.config.trunk), own.architecture)
    else:
        model = Model(with_trunk(own, trunk), {}, [])
    with TemporaryDirectory() as scratch:
        clips = _clips(data, Path(scratch))
        inputs = stacked([_inputs(model, clip) for clip in clips[:PREDICTED]])
        batches = _batches(model, clips, frozen or model.checkpoint.trunk, backend, Path(scratch))
    return replace(model, inputs=inputs, batches=batches)


def with_weights(model: Model, path: Path, backend: Backend) -> Model:
    """Return the model with the tensors of a converted copy of its checkpoint."""
    own: Checkpoint = model.checkpoint
    weights = read_checkpoint(path, backend).weights
    require_shapes(weights, {name: x.shape for name, x in own.weights.items()}, path)
    return replace(model, checkpoint=replace(own, weights=weights))


def _clips(data: Path, scratch: Path) -> list[Clip]:
    """Return up to BATCH clips from across the data, each with only its first few masks."""
    with strictly() as diagnostics:
        dataset = layouts.recognise(data, diagnostics) if data.is_dir() else None
        dataset = dataset or layouts.find_footage(data, diagnostics)
        parts = [part for clip in dataset.train or dataset.all for part in clip.by_object()]
        found = [clip for clip in parts if clip.masks] or parts
        clips = checked(found[:: max(len(found) // BATCH, 1)][:BATCH], diagnostics)
    if not clips[0].masks:
        say(f"{data} has no masks, so an ellipse stands in for them.")
        clips = [_with_ellipse(clip, scratch / f"{n}.png") for n, clip in enumerate(clips)]
    count = -(-2 * BATCH // len(clips))
    return [replace(x, masks=dict(list(x.masks.items())[:count])) for x in clips]


def _with_ellipse(clip: Clip, path: Path) -> Clip:
    width, height = size_of(next(clip.read([0])))
    mask = np.zeros((height, width), np.uint8)
    cv2.ellipse(mask, ((width / 2, height / 2), (width / 2, height / 2), 0), (255,), -1)
    write_png(path, mask)
    return replace(clip, masks=dict.fromkeys(range(0, clip.length, 3), Mask((path,))))


def _inputs(model: Model, clip: Clip) -> Arrays:
    """The first masked frame is the reference, and the last is the frame."""
    side, first, last = task_of(model.predicting).input_side, min(clip.masks), max(clip.masks)
    inputs = {}
    for name, kind in model.input_types.items():
        if kind is MOTION:
            moment = next(motion.moments(clip, side, [last]))
            inputs[name] = looking.inputs_of(moment, side)["motion"]
            continue
        if kind is FLOW:
            pair = next(flow.pairs_in(clip, [last]))[2]
            picture = flow.picture(flow.flow_of(clip, last, pair, side))
        elif kind is MASK:
            picture = clip.masks[first].read()
        else:
            picture = next(clip.read([first if name == "reference" else last]))
        inputs[name] = network_input(picture, side)
    return inputs


def _batches(
    model: Model, clips: list[Clip], trunk: Trunk | None, backend: Backend, scratch: Path
) -> list[tuple[str, Arrays]]:
    """Return two batches of the usual step, and one of any other. Masks stand in for labels."""
    stage, sizes = model.stage, model.config.architecture
    schedule = replace(getattr(model.config, stage), batch=BATCH)
    config = replace(model.config, pseudo_share=0, **{stage: schedule})
    stills = [_still(clip, scratch / f"still-{n}.png") for n, clip in enumerate(clips)]
    encode = trunk_predictor(backend, sizes.in_training, trunk) if trunk else None
    data = TrainingSet(config, clips, stills, Cache(scratch / "cache"), scratch, encode)
    batches = Batches(stage, data)
    batches.task.fill_cache(data, lambda frames: frames)
    drawn = [batches(step) for step in range(2 + batches.mixed)]
    if not sizes.bottleneck or trunk:
        return drawn
    return [(name, {k: _middle(x) for k, x in batch.items()}) for name, batch in drawn]


def _still(clip: Clip, path: Path) -> Still:
    index = min(clip.masks)
    write_png(path, next(clip.read([index])))
    return path, clip.masks[index]


def _middle(pictures: np.ndarray) -> np.ndarray:
    start = max(pictures.shape[-1] - CROP, 0) // 2
    return pictures[..., start : start + CROP, start : start + CROP].copy()
