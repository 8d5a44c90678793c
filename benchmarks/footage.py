"""The speed benchmark runs on these videos, this dataset of JPEGs, and these weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from parity.cases.draws import draw_weights
from ugpl.backends.backend import Backend
from ugpl.backends.opening import open_backend
from ugpl.backends.predictor import predictors_of
from ugpl.data import flow, generated
from ugpl.data.images import Size, network_input, resize
from ugpl.data.video import read_video
from ugpl.formats.checkpoint import Checkpoint
from ugpl.models.registry import SPECS, checkpoint_of, preset
from ugpl.models.task import on_one

SIZE, LENGTH = (854, 480), 24


@dataclass(frozen=True)
class Footage:
    folder: Path
    source: Path | None  # a video, in place of a generated scene

    def video(self, length: int, size: Size = SIZE) -> Path:
        path = self.folder / f"{length}-{size[1]}p.mp4"
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", rate=24, options={"preset": "veryfast"})
            stream.width, stream.height = size
            for frame in islice(cycle(resize(x, size) for x, _ in self._shots()), length):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
            container.mux(stream.encode())
        return path

    def dataset(self) -> Path:
        """Write one clip, with every mask and its flow as JPEGs, and the same frames as stills."""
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
        lively(open_backend(backend, "cpu"), model, next(self._shots())[0]).save(path)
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
    """Return random weights whose logits on this frame lie around 0, where an error shows most."""
    config, spec = preset(model, "paper"), SPECS["two_stream"]
    drawn = draw_weights(backend.outline(spec, config).shapes)
    network, picture = (
        checkpoint_of(spec, config, drawn),
        network_input(frame, config.architecture.size),
    )
    predict = predictors_of(backend, network)("predict")
    found = on_one(predict, frame=picture, flow=np.full_like(picture, 255))
    logits = np.log(found / (1 - found))
    drawn["head.logit.bias"] -= logits.mean()
    for name in ("head.logit.weight", "head.logit.bias"):
        drawn[name] *= 0.5 / logits.std()
    return network
