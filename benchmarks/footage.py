"""What the speed benchmark runs on: videos, a dataset of JPEGs, and weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from parity.draws import draw_weights
from ugpl import api
from ugpl.backend import Backend
from ugpl.checkpoint import Checkpoint
from ugpl.config import MODELS
from ugpl.data import flow, generated
from ugpl.data.images import network_input, resize
from ugpl.data.video import read_video

SIZE, LENGTH = (854, 480), 24


@dataclass(frozen=True)
class Footage:
    folder: Path
    source: Path | None  # a video, in place of a generated scene

    def video(self, length: int) -> Path:
        path = self.folder / f"{length}.mp4"
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", rate=24, options={"preset": "veryfast"})
            stream.width, stream.height = SIZE
            for frame in islice(cycle(frame for frame, _ in self._shots()), length):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
            container.mux(stream.encode())
        return path

    def dataset(self) -> Path:
        """One clip, with every mask and its flow as JPEGs, and the same frames as stills."""
        root, shots = self.folder / "data", list(self._shots())
        for index, frame, pair in flow.frame_pairs(frame for frame, _ in shots):
            motion = resize(flow.picture(flow.estimate(*pair, 448)), SIZE)
            for pattern, picture in (
                ("videos/clip/{}.jpg", frame),
                ("masks/clip/{}.png", shots[index][1]),
                ("motion/{}.jpg", motion),
                ("stills/images/{}.jpg", frame),
                ("stills/masks/{}.png", shots[index][1]),
            ):
                path = root / pattern.format(f"{index:05d}")
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(picture).save(path, quality=90)
        return root

    def weights(self, model: str, backend: str | None) -> Path:
        path = self.folder / f"{model}.safetensors"
        lively(api.open_backend(backend, "cpu"), model, next(self._shots())[0]).save(path)
        return path

    def _shots(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The masks are always the generated scene's: they are read, but not learnt from."""
        scene = generated.Scene(np.random.default_rng(0))
        given = cycle(read_video(self.source, range(LENGTH))) if self.source else None
        for time in range(LENGTH):
            frame, mask = scene.render(time)
            hard = np.where(resize(mask, SIZE) > 127, 255, 0).astype(np.uint8)
            yield resize(next(given) if given else frame, SIZE), hard


def lively(backend: Backend, model: str, frame: np.ndarray) -> Checkpoint:
    """Random weights whose logits on this frame lie around 0, where an error shows most."""
    config = MODELS[model]("paper")
    sizes, method = config.architecture, config.method
    drawn = draw_weights(backend.shapes("saliency", sizes, method))
    picture = np.ascontiguousarray(network_input(frame, sizes.size)[None])
    found = backend.saliency_predictor(sizes, drawn).predict(picture, np.full_like(picture, 255))
    logits = np.log(found / (1 - found))
    drawn["head.logit.bias"] -= logits.mean()
    for name in ("head.logit.weight", "head.logit.bias"):
        drawn[name] *= 0.5 / logits.std()
    return Checkpoint("saliency", model, "paper", sizes, method, "dis", drawn)
