"""The same jobs on NumPy arrays, for a notebook or another program. `ugpl` exports these."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ugpl import api
from ugpl.backend import Backend
from ugpl.checkpoint import Checkpoint
from ugpl.console import say
from ugpl.data.clips import Clip
from ugpl.data.findings import strictly
from ugpl.data.images import require_pixels, size_of
from ugpl.data.layouts import find_footage
from ugpl.data.mask_encodings import Decoded
from ugpl.data.masks import Mask, decoded
from ugpl.errors import UgplError
from ugpl.evaluation.protocol import score_pair
from ugpl.evaluation.scores import Score
from ugpl.inference.engine import Engine, FrameworkEngine
from ugpl.inference.labelling import labelling
from ugpl.inference.prediction import network_inputs, predictions


def load(
    weights: str | Path,
    backend: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> "Saliency | Labeler":
    """A saliency network or a labeler, from a checkpoint in any format."""
    if precision and precision.lower() == "int8":
        raise UgplError("int8 is calibrated on footage. Use `ugpl predict --precision int8`.")
    path, networks = Path(weights).expanduser(), ("saliency", "labeler")
    engine = api.open_engine(path, backend, device, precision, api.open_backend, networks)
    if isinstance(engine, FrameworkEngine) and engine.network.network == "labeler":
        return Labeler(engine.backend, engine.network)
    return Saliency(engine)


def read_frames(source: str | Path) -> Iterator[np.ndarray]:
    """A video's or a folder's frames, one at a time, as uint8 [H, W, 3] in RGB."""
    with strictly() as findings:
        clips = find_footage(Path(source).expanduser(), findings).all
    clips = [x for x in clips if x.source == Path(source).expanduser().resolve()] or clips
    if len(clips) > 1:
        raise UgplError(
            f"{source} holds {len(clips)} clips. Give one video or one folder of frames."
        )
    return clips[0].read()


def score(maps: Iterable[ArrayLike], masks: Iterable[ArrayLike]) -> Score:
    """The measures of one sequence, over every pair given. A map is uint8, or in 0..1."""
    greys, truths = list(maps), list(masks)
    if not greys or len(greys) != len(truths):
        raise UgplError(
            f"There are {len(greys)} maps and {len(truths)} masks. Give both for each frame."
        )
    pairs = zip(map(_grey, greys), (_ArrayMask(x, "A mask").read() for x in truths), strict=True)
    return Score.of_frames(enumerate(score_pair(*pair) for pair in pairs))


class Saliency:
    def __init__(self, engine: Engine) -> None:
        if engine.network.flow != "dis":
            say(
                "These weights were trained on supplied flow, but arrays get DIS's. "
                "To supply flow, use `ugpl predict --flow DIR`."
            )
        self._predictor = engine.saliency_predictor([])
        self._side = engine.network.architecture.size

    def stream(self, frames: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
        """Each frame's map, as uint8 [H, W], with only a few frames held at a time."""
        clip = _ArrayClip("arrays", Path(), frames=_frames(frames))
        return (grey for _, grey in predictions(self._predictor, network_inputs(clip, self._side)))

    def predict(self, frames: Iterable[ArrayLike]) -> np.ndarray:
        """The maps of one clip's frames, as uint8 [T, H, W]."""
        return np.stack(list(self.stream(frames)))


class Labeler:
    def __init__(self, backend: Backend, checkpoint: Checkpoint) -> None:
        self._labels = labelling(backend, checkpoint)

    def label(self, frames: Iterable[ArrayLike], masks: Mapping[int, ArrayLike]) -> np.ndarray:
        """A label for every frame, as uint8 [T, H, W], from the masks at a few positions."""
        held = list(_frames(frames))
        if not masks or not all(index in range(len(held)) for index in masks):
            raise UgplError(f"Give at least one mask, under positions from 0 to {len(held) - 1}.")
        given = {int(i): _ArrayMask(masks[i], f"Mask {i}") for i in sorted(masks)}
        for index, mask in given.items():
            if mask.read().shape != held[0].shape[:2]:
                raise UgplError(
                    f"Mask {index} has not the frames' height and width, {held[0].shape[:2]}."
                )
        clip = _ArrayClip("arrays", Path(), masks=given, length=len(held), frames=held)
        found = dict(self._labels(clip))
        return np.stack([found[index] for index in range(len(held))])


@dataclass(frozen=True)
class _ArrayClip(Clip):
    frames: Iterable[np.ndarray] = field(default=(), kw_only=True)

    def read(self, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
        wanted = None if indices is None else set(indices)
        return (x for i, x in enumerate(self.frames) if wanted is None or i in wanted)


class _ArrayMask(Mask):
    decoded: Decoded

    def __init__(self, mask: ArrayLike, name: str) -> None:
        array = np.asarray(mask)
        if not array.size or not (
            array.ndim == 2 or (array.dtype == np.uint8 and array.shape[2:] in ((3,), (4,)))
        ):
            raise UgplError(
                f"{name} has the shape {array.shape}. Give [H, W], or uint8 RGB or RGBA."
            )
        if array.dtype not in (np.uint8, bool):
            array = array.astype(np.float32)
        object.__setattr__(self, "decoded", decoded(Image.fromarray(array), name))

    def decode(self) -> Decoded:
        return self.decoded


def _frames(frames: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
    first: Sequence[int] = ()
    for index, frame in enumerate(map(np.asarray, frames)):
        first = first or frame.shape
        if (
            frame.dtype != np.uint8
            or frame.shape[2:] != (3,)
            or frame.shape != first
            or not frame.size
        ):
            raise UgplError(
                f"Frame {index} is {frame.dtype} {frame.shape}. "
                "Give a sequence of uint8 [H, W, 3] frames in RGB, all of one size."
            )
        require_pixels(size_of(frame), f"Frame {index}")
        yield frame.copy()  # a camera's reader may fill one buffer again and again
    if not first:
        raise UgplError("There are no frames. Give at least one.")


def _grey(found: ArrayLike) -> np.ndarray:
    grey = np.asarray(found)
    if (
        grey.ndim != 2
        or not grey.size
        or not (grey.dtype == np.uint8 or 0 <= grey.min() <= grey.max() <= 1)
    ):
        raise UgplError(f"A map is {grey.dtype} {grey.shape}. Give [H, W], as uint8 or in 0..1.")
    return grey if grey.dtype == np.uint8 else np.rint(255.0 * grey).astype(np.uint8)
