"""In the demo's data, a textured object moves and deforms among look-alikes that keep still.

The look-alikes are drawn as it is, but drift with the background, so no frame tells which is
salient. The labeler needs the reference mask for that, and the saliency network the flow.
"""

from pathlib import Path

import cv2
import numpy as np

from ugpl.data.images import write_png

WIDTH, HEIGHT = 128, 96
FRAMES = 21
CLIPS = {"train": 40, "val": 8}
STILLS = 96
EVERY = 5


def _texture(random: np.random.Generator, colour: np.ndarray, contrast: float) -> np.ndarray:
    """Draw blotches at two scales around one colour. Optical flow needs them."""
    layers = (
        cv2.resize(
            random.normal(0, contrast, (cells, cells, 3)), (256, 256), interpolation=cv2.INTER_CUBIC
        )
        for cells in (12, 56)
    )
    return (colour + sum(layers)).clip(0, 255).astype(np.float32)


def _sample(texture: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    columns, rows = x.astype(np.float32), y.astype(np.float32)
    return cv2.remap(texture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


class Blob:
    def __init__(self, random: np.random.Generator, centre: np.ndarray, colour: np.ndarray) -> None:
        self.centre = centre
        self.texture = _texture(random, colour, 20)
        self.radius = random.uniform(13, 19)
        self.bulges = random.uniform(0.04, 0.14, 3)
        self.phases = random.uniform(0, 2 * np.pi, 3)

    def draw(self, picture: np.ndarray, shift: np.ndarray, age: float) -> np.ndarray:
        """Paint onto the picture, and return the coverage. The outline changes with `age`."""
        y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
        x, y = x - np.float32(self.centre[0] + shift[0]), y - np.float32(self.centre[1] + shift[1])
        angle = np.arctan2(y, x)
        waves = zip((2, 3, 4), self.bulges, self.phases, strict=True)
        edge = self.radius * (1 + sum(b * np.cos(k * angle + p + age) for k, b, p in waves))
        cover = np.clip(edge - np.hypot(x, y) + 0.5, 0, 1)
        picture += cover[..., None] * (_sample(self.texture, x + 128, y + 128) - picture)
        return cover


class Scene:
    def __init__(self, random: np.random.Generator, look_alikes: int = 2) -> None:
        self.background = _texture(random, random.uniform(50, 120, 3), 14)
        colour = random.permutation([random.uniform(190, 240), *random.uniform(40, 220, 2)])
        places = random.permutation([[28, 28], [100, 28], [28, 68], [100, 68]]) + random.uniform(
            -7, 7, (4, 2)
        )
        self.blobs = [
            Blob(random, place, colour + random.uniform(-25, 25, 3))
            for place in places[: look_alikes + 1]
        ]
        self.pan = random.uniform(-0.5, 0.5, 2)
        self.orbit = random.uniform(8, 13)
        self.start = random.uniform(0, 2 * np.pi)
        self.turn = random.choice([-1, 1]) * random.uniform(0.16, 0.26)

    def render(self, time: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a frame and its mask."""
        pan = self.pan * (time - FRAMES // 2)
        y, x = np.mgrid[:HEIGHT, :WIDTH]
        picture = _sample(self.background, x + 64 - pan[0], y + 64 - pan[1])
        for blob in self.blobs[1:]:
            blob.draw(picture, pan, age=0)
        angle = self.start + self.turn * time
        path = self.orbit * np.array([np.cos(angle), np.sin(angle)])
        cover = self.blobs[0].draw(picture, pan + path, age=0.15 * time)
        return np.rint(picture).astype(np.uint8), np.where(cover > 0.5, 255, 0).astype(np.uint8)


def generate(
    root: Path,
    seed: int = 0,
    clips: dict[str, int] = CLIPS,
    frames: int = FRAMES,
    stills: int = STILLS,
) -> None:
    """Write clips in the "own data" layout, with a mask on every frame, and stills in `stills/`."""
    random = np.random.default_rng(seed)

    def save(
        pictures: tuple[np.ndarray, np.ndarray], folders: tuple[Path, Path], index: int
    ) -> None:
        for picture, folder in zip(pictures, folders, strict=True):
            folder.mkdir(parents=True, exist_ok=True)
            write_png(folder / f"{index:05d}.png", picture)

    for split, count in clips.items():
        names = [f"{split}-{number:02d}" for number in range(count)]
        for name in names:
            scene = Scene(random)
            for time in range(frames):
                save(scene.render(time), (root / "videos" / name, root / "masks" / name), time)
        (root / f"{split}.txt").write_text("".join(f"{name}\n" for name in names))
    for index in range(stills):
        still = Scene(random, look_alikes=0).render(0)
        save(still, (root / "stills/images", root / "stills/masks"), index)
