"""This is the Python API, which does the commands' jobs on NumPy arrays. `ugpl` exports it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ugpl.backends.opening import open_backend
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import strictly
from ugpl.data.images import require_pixels, size_of
from ugpl.data.layouts import find_footage
from ugpl.data.mask_encodings import Decoded
from ugpl.data.mask_objects import Part, parts_of
from ugpl.data.masks import Mask, decoded
from ugpl.data.objects import HeldMask, Objects, objects_of
from ugpl.errors import UgplError
from ugpl.evaluation.protocol import score_pair
from ugpl.evaluation.scores import Score
from ugpl.formats.shipped import SHIPPED_LABELER
from ugpl.inference.engine import Engine, open_engine
from ugpl.inference.labelling import labelling
from ugpl.inference.tracking import Tracking
from ugpl.models.registry import task_of
from ugpl.system.console import say


def load(
    weights: str | Path | None = None,
    backend: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    *,
    fast: bool = False,
    trunk: str | Path | None = None,
) -> "Saliency | Labeler":
    """Load a trained network.

    Args:
        weights: A checkpoint in any format, or a saliency network's export. By default it is
            the saliency model that ships.
        backend: "torch", "mindspore" or "onnx". By default it is one that is installed.
        device: "cpu", "cuda" or "Ascend", with ":N" for one of several. By default it is the best.
        precision: "fp32", "tf32", "fp16" or "bf16". By default it is the one that suits the chip.
            A `dino` model also takes "int8".
        fast: Run a `dino` model at a smaller size, for slightly worse maps.
        trunk: The file of a `dino` model's DINOv2. By default it is downloaded, once.

    Returns:
        A `Saliency` or a `Labeler`, whichever the file holds.

    Raises:
        UgplError: The file is damaged, or the backend, device or precision is absent.
    """
    path = None if weights is None else Path(weights).expanduser()
    place, networks = (backend, device, precision, False, open_backend), ("saliency", "labeler")
    engine = open_engine(path, *place, networks, str(trunk) if trunk else None, fast)
    if engine.calibrates:
        raise UgplError("int8 is calibrated on footage. Use `ugpl predict --precision int8`.")
    if engine.checkpoint.network == "labeler":
        return Labeler(engine, str(trunk) if trunk else None)
    return Saliency(engine)


def load_labeler(
    backend: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    *,
    trunk: str | Path | None = None,
) -> "Labeler":
    """Load the tracker that ships, which needs no training. The arguments are those of `load`."""
    labeler = load(SHIPPED_LABELER, backend, device, precision, trunk=trunk)
    assert isinstance(labeler, Labeler)
    return labeler


def read_frames(source: str | Path) -> Iterator[np.ndarray]:
    """Read one clip, a frame at a time.

    Args:
        source: A video file, or a folder of frames.

    Returns:
        An iterator over the frames, each as uint8 [H, W, 3] in RGB.
    """
    with strictly() as diagnostics:
        clips = find_footage(Path(source).expanduser(), diagnostics).all
    clips = [x for x in clips if x.source == Path(source).expanduser().resolve()] or clips
    if len(clips) > 1:
        raise UgplError(
            f"{source} holds {len(clips)} clips. Give one video or one folder of frames."
        )
    return clips[0].read()


def score(maps: Iterable[ArrayLike], masks: Iterable[ArrayLike]) -> Score:
    """Score one sequence. Unlike `ugpl evaluate`, this keeps its first and last frame.

    Args:
        maps: A map for each frame, as [H, W] in uint8 or in 0..1.
        masks: The true mask of each frame: boolean, in 0..1, or uint8 in any mask encoding.

    Returns:
        The measures, as `s`, `max_f`, `mae`, `max_e`, `weighted_f` and `mean_f`.
    """
    greys, truths = list(maps), list(masks)
    if not greys or len(greys) != len(truths):
        raise UgplError(
            f"There are {len(greys)} maps and {len(truths)} masks. Give both for each frame."
        )
    pairs = zip(map(_grey, greys), (_ArrayMask(x, "A mask").read() for x in truths), strict=True)
    return Score.of_frames(enumerate(score_pair(*pair) for pair in pairs))


class Saliency:
    """A saliency network finds the salient object in frames. `ugpl.load` makes one."""

    def __init__(self, engine: Engine) -> None:
        if engine.checkpoint.flow == "supplied":
            say(
                "These weights were trained on supplied flow, but arrays get DIS's. "
                "To supply flow, use `ugpl predict --flow DIR`."
            )
        self._maps = partial(task_of(engine.checkpoint).run, engine.predictors([]))

    def stream(self, frames: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
        """Predict one clip, with only a few of its frames held at a time.

        Args:
            frames: The frames in order, each as uint8 [H, W, 3] in RGB, and all of one size.

        Returns:
            An iterator over the frames' maps, each as uint8 [H, W].
        """
        clip = _ArrayClip("arrays", Path(), frames=_frames(frames))
        return (grey for _, grey in self._maps(clip))

    def predict(self, frames: Iterable[ArrayLike]) -> np.ndarray:
        """Predict one clip.

        Args:
            frames: The frames in order, each as uint8 [H, W, 3] in RGB, and all of one size.

        Returns:
            The maps, as uint8 [T, H, W].
        """
        return np.stack(list(self.stream(frames)))


class Labeler:
    """A labeler spreads a few masks to every frame. `ugpl.load_labeler` makes one."""

    def __init__(self, engine: Engine, trunk: str | None = None) -> None:
        network, self._tracking = engine.checkpoint, None
        if network.kind == "tracker" or not engine.backend:
            self._tracking = Tracking(engine, trunk)
        else:
            self._labels = labelling(engine.backend, network)

    def label(self, frames: Iterable[ArrayLike], masks: Mapping[int, ArrayLike]) -> np.ndarray:
        """Label one clip.

        Args:
            frames: The frames in order, each as uint8 [H, W, 3] in RGB, and all of one size.
            masks: At least one mask, under its frame's position from 0. It has the frames' size,
                and is boolean, in 0..1, or uint8 in any mask encoding.

        Returns:
            A label for every frame, as uint8 [T, H, W]. A given mask stays as it is.
        """
        clip = _masked(list(_frames(frames)), masks)
        if not self._tracking:
            return np.stack([grey for _, grey in self._labels(clip)])
        found = self._tracking.labels(clip, objects_of(clip))
        return np.stack([reduce(np.maximum, labels.values()) for _, labels in found])

    def label_objects(
        self, frames: Iterable[ArrayLike], objects: Mapping[str, Mapping[int, ArrayLike]]
    ) -> dict[str, np.ndarray]:
        """Label several objects of one clip, with the tracker.

        Args:
            frames: The frames, as for `label`.
            objects: Each object's masks, as for `label`, under its name. Their frames may differ.

        Returns:
            Each object's labels, as uint8 [T, H, W]. At each pixel, all but one are 0.
        """
        if not (self._tracking and objects):
            raise UgplError("Give at least one object, to the labeler of `ugpl.load_labeler()`.")
        held = list(_frames(frames))
        clips = {name: _masked(held, masks) for name, masks in objects.items()}
        given: Objects = {
            k: {i: HeldMask.of(y.read()) for i, y in x.masks.items()} for k, x in clips.items()
        }
        found = {name: np.empty((len(held), *held[0].shape[:2]), np.uint8) for name in objects}
        for index, labels in self._tracking.labels(next(iter(clips.values())), given):
            for name, grey in labels.items():
                found[name][index] = grey
        return found


def _masked(frames: list[np.ndarray], masks: Mapping[int, ArrayLike]) -> Clip:
    if not masks or not all(index in range(len(frames)) for index in masks):
        raise UgplError(f"Give at least one mask, under positions from 0 to {len(frames) - 1}.")
    given = {int(i): _ArrayMask(masks[i], f"Mask {i}") for i in sorted(masks)}
    for index, mask in given.items():
        if mask.read().shape != frames[0].shape[:2]:
            raise UgplError(
                f"Mask {index} has not the frames' height and width, {frames[0].shape[:2]}."
            )
    return _ArrayClip("arrays", Path(), masks=given, length=len(frames), frames=frames)


@dataclass(frozen=True)
class _ArrayClip(Clip):
    frames: Iterable[np.ndarray] = field(default=(), kw_only=True)
    reads_ahead = False  # the caller's iterator may be tied to the caller's thread

    def read(self, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
        wanted = None if indices is None else set(indices)
        return (x for i, x in enumerate(self.frames) if wanted is None or i in wanted)


class _ArrayMask(Mask):
    image: Image.Image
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
            array = array.astype(np.int32 if array.dtype.kind in "iu" else np.float32)
        image = Image.fromarray(array)
        parts = {
            "files": (Path(name),),
            "names": (),
            "image": image,
            "decoded": decoded(image, name),
        }
        for key, value in parts.items():
            object.__setattr__(self, key, value)

    def parts(self) -> list[Part]:
        return parts_of(self.image, self.decoded.values)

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
