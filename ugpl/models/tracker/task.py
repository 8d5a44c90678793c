"""This is how the tracker meets data."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from ugpl.config.schema import NetworkSettings
from ugpl.data.clips import Clip, Frame
from ugpl.data.images import network_input, resize, size_of
from ugpl.models.dino import motion, views
from ugpl.models.dino.augmenting import Cached
from ugpl.models.sampling import Draw, Sample, TrainingSet, seeded
from ugpl.models.task import Maps, Predictors, Task, in_batches
from ugpl.models.tracker import following
from ugpl.models.tracker.augmenting import Scene, augmented
from ugpl.models.tracker.tracks import Shot, carried
from ugpl.system.threads import prefetch

APART = 3  # frames between those that it learns from, since nearer ones are much the same
STILLS, WIDE, FAR = 0.35, 0.12, 0.5  # shares: of stills, of whole views, of one distant reference
Views = tuple[int, list[Sample]]  # a position, and each view's picture, mask and prior


class TrackerTask(Task):
    # A frame has one view on the first axis. A still has two, each the other's reference.
    cached = ("track-tokens", "track-frame", "track-mask", "track-prior")
    entries, batch = ("encode", "label"), 1

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.input_side = settings.architecture.trunk_size
        self.architecture = settings.architecture.in_training
        self._chosen: list[Frame] = []

    def epoch(self, data: TrainingSet) -> Sequence[Frame]:
        if not self._chosen:
            for clip, index in data.labelled:
                last = self._chosen[-1] if self._chosen else (None, 0)
                self._chosen += [(clip, index)] * (last[0] is not clip or index - last[1] >= APART)
        return self._chosen

    def feature_bytes(self, data: TrainingSet) -> int:
        sizes = self.architecture
        view = 2 * sizes.grid**2 * 3 * sizes.trunk_width + 5 * sizes.trunk_size**2
        return view * (len(self.epoch(data)) + 2 * len(data.stills))

    def fill_cache(self, data: TrainingSet, mine: Callable) -> None:
        frames = mine([*self.epoch(data), *data.still_frames])
        data.cache.fill(frames, self.cached, partial(self._encoded, data), lambda _, __, *x: x)

    def sample(self, data: TrainingSet, draw: Draw) -> Sample:
        random, frames = draw.random, self.epoch(data)
        if data.stills and random.random() < STILLS:
            clip, scene = None, self._still(data, random)
        else:
            place = draw.pick("labelled", len(frames))
            clip, scene = frames[place][0], self._scene(data, place, random)

        def other() -> Scene:
            """Return another object's scene or, where there is only one object, an empty scene."""
            places = [n for n, (x, _) in enumerate(frames) if x is not clip]
            if data.stills and (not places or random.integers(2)):
                return self._still(data, random)
            return self._scene(data, random.choice(places), random) if places else scene.emptied()

        return augmented(random, scene, other)

    def run(self, predictors: Predictors, clip: Clip) -> Maps:
        labels = following.followed(predictors, self.input_side, clip, [clip.masks])
        return ((index, greys[0]) for index, greys in labels)

    def _still(self, data: TrainingSet, random: np.random.Generator) -> Scene:
        frame, first = data.still_frames[random.integers(len(data.stills))], random.integers(2)
        return Scene(*self._view(data, frame, first), [self._view(data, frame, 1 - first)[0]] * 3)

    def _scene(self, data: TrainingSet, place: int, random: np.random.Generator) -> Scene:
        frames = self.epoch(data)
        own = [n for n, (clip, _) in enumerate(frames) if clip is frames[place][0]]
        others = [n for n in own if n != place] or own
        near = [min(others, key=lambda n: abs(n - place - x)) for x in (-1, 1)]
        masked = [random.choice(others)] * 2
        if random.random() > FAR:
            steps = -random.integers(1, 3), random.integers(1, 4)
            masked = [min(others, key=lambda n: abs(n - place - x)) for x in steps]
        references = [self._view(data, frames[n])[0] for n in (*masked, random.choice(near))]
        view, prior = self._view(data, frames[place])
        return Scene(view, prior if random.random() < 0.7 else view.mask, references)

    def _view(self, data: TrainingSet, frame: Frame, which: int = 0) -> tuple[Cached, np.ndarray]:
        tokens, picture, mask, prior = (x[which] for x in data.cache.get(frame, *self.cached))
        grid = self.architecture.grid
        return Cached(tokens.reshape(grid, grid, -1), picture, mask[0], None), prior[0]

    def _encoded(self, data: TrainingSet, clip: Clip, indices: list[int]) -> Iterator[tuple]:
        """Yield each position with its arrays. The trunk runs on the caller's thread."""
        assert data.trunk
        made = prefetch(partial(self._views, clip), _with_sources(clip, indices))
        each = ((item, {"frame": x[0]}) for item in made for x in item[1])
        for _, group in groupby(in_batches(data.trunk, each), lambda result: result[0][0]):
            items, tokens = zip(*group, strict=True)
            yield (
                items[0][0],
                np.array(tokens, "f2"),
                *map(np.array, zip(*items[0][1], strict=True)),
            )

    def _views(self, clip: Clip, item: tuple[int, np.ndarray, int, np.ndarray]) -> Views:
        index, frame, source, earlier = item
        random, side = seeded(0, f"tracks {clip.name}", index), self.architecture.trunk_size
        shots = [Shot.of(x, side) for x in (frame, earlier)]
        frame = shots[0].frame
        mask, prior = (resize(clip.masks[x].read(), size_of(frame)) for x in (index, source))
        if source != index and (link := motion.link(shots[0].grey, shots[1].grey)):
            prior = carried(prior, link, size_of(frame))
        made = []
        for n in range(2 if clip.stills else 1):
            box = (0, 0, 1, 1) if random.random() < WIDE else views.close_box(random, mask)
            picture = views.degraded(random, frame) if clip.stills or index % 2 else frame
            made.append([network_input(x, side, box, bool(n)) for x in (picture, mask, prior)])
        return index, made


def _with_sources(clip: Clip, indices: list[int]) -> Iterator[tuple]:
    """Yield each frame with a masked one just before it, or else with itself."""
    sources = {i: i - 1 - i // APART % 2 for i in indices}
    sources = {i: x if x in clip.masks and not clip.stills else i for i, x in sources.items()}
    held = {}
    for index, frame in clip.read_numbered(sorted({*indices, *sources.values()})):
        held[index] = frame
        if index in sources:
            yield index, frame, sources[index], held[sources[index]]
            held = {}
