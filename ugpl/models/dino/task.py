"""This is how the `dino` network meets data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from ugpl.config.schema import NetworkSettings
from ugpl.data.cache import STILLS
from ugpl.data.clips import Clip, Frame
from ugpl.data.images import resize, size_of
from ugpl.models.dino import motion, views
from ugpl.models.dino.augmenting import Cached, augmented
from ugpl.models.dino.looking import looked_at
from ugpl.models.sampling import Draw, Sample, TrainingSet, seeded
from ugpl.models.task import BATCH, Maps, Predictors, Task, in_batches
from ugpl.system.threads import ahead, prefetch

Views = tuple[int, list[views.Look], np.ndarray | None]  # a position, its views, and its residual


class DinoTask(Task):
    # Each has a picture's views on its first axis. Still images have no residual.
    cached = ("view-tokens", "view-frame", "view-mask", "view-residual")

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.input_side = settings.architecture.trunk_size
        self.architecture = settings.architecture.in_training
        self.view_side = self.architecture.trunk_size
        self.motion_side = motion.side_for(self.view_side)

    def epoch(self, data: TrainingSet) -> Sequence:
        return data.pseudo

    def frames(self, data: TrainingSet) -> list[Frame]:
        """Return the video frames that it learns from."""
        return data.labelled + data.pseudo * (data.pseudo is not data.labelled)

    def feature_bytes(self, data: TrainingSet) -> int:
        tokens = 2 * self.architecture.grid**2 * 3 * self.architecture.trunk_width
        view, residual = tokens + 4 * self.view_side**2, 2 * 4 * self.motion_side**2
        stills = sum(views.view_count(i) for _, i in data.still_frames)
        return stills * view + sum(views.view_count(i) for _, i in self.frames(data)) * (
            view + residual
        )

    def fill_cache(self, data: TrainingSet, mine: Callable) -> None:
        for frames, names, read in (
            (data.still_frames, self.cached[:3], self._still_views),
            (self.frames(data), self.cached, partial(self._frame_views, data.labels)),
        ):
            if frames:
                arrays = partial(self._with_tokens, data, read)
                data.cache.fill(mine(frames), names, arrays, lambda _, __, *made: made)

    def sample(self, data: TrainingSet, draw: Draw) -> Sample:
        """Draw a still image, a masked frame or another still, and a pseudo-labelled frame."""

        def frame(name: str, frames: list[Frame]) -> Sample:
            return self._varied(data, frames[draw.pick(name, len(frames))], draw.random)

        first = self.still(data, draw, "stills") if data.stills else frame("first", data.labelled)
        is_still = data.stills and draw.random.random() < 0.6
        second = self.still(data, draw, "second") if is_still else frame("labelled", data.labelled)
        return first + second + frame("pseudo", data.pseudo)

    def still(self, data: TrainingSet, draw: Draw, name: str) -> Sample:
        return self._varied(data, data.still_frames[draw.pick(name, len(data.stills))], draw.random)

    def others(self, data: TrainingSet) -> list[Frame]:
        """Return the frames whose objects are pasted into samples, as the stills' are."""
        return data.labelled

    def run(self, predictors: Predictors, clip: Clip) -> Maps:
        moments = motion.moments(clip, self.input_side)
        moments = ahead(moments, BATCH) if clip.reads_ahead else moments
        return looked_at(predictors("predict"), moments, self.input_side, self.method.glance_every)

    def map_of(self, predictors: Predictors, clip: Clip, index: int) -> np.ndarray:
        moments = motion.moments(clip, self.input_side, [index])
        return next(looked_at(predictors("predict"), moments, self.input_side, 1, batch=1))[1]

    def _varied(self, data: TrainingSet, frame: Frame, random: np.random.Generator) -> Sample:
        def other() -> Cached:
            frames = self.others(data)
            if frames and (not data.stills or random.random() < 0.3):
                return self._view(data, frames[random.integers(len(frames))], random)
            return self._view(data, data.still_frames[random.integers(len(data.stills))], random)

        return augmented(random, self._view(data, frame, random), other)

    def _view(self, data: TrainingSet, frame: Frame, random: np.random.Generator) -> Cached:
        chosen, grid = random.integers(views.view_count(frame[1])), self.architecture.grid
        names = self.cached[: 3 if frame[0].name.startswith(STILLS) else 4]
        tokens, picture, mask, *residual = (x[chosen] for x in data.cache.get(frame, *names))
        return Cached(
            tokens.reshape(grid, grid, -1), picture, mask[0], residual[0] if residual else None
        )

    def _still_views(self, clip: Clip, indices: list[int]) -> Iterator[Views]:
        def drawn(index: int) -> Views:
            picture, mask = next(clip.read([index])), clip.masks[index].read()
            picture, mask = (
                motion.within(x, motion.SHARPEST * self.view_side) for x in (picture, mask)
            )
            return index, self._looks(clip, index, picture, mask), None

        return prefetch(drawn, indices)

    def _frame_views(self, labels: Path, clip: Clip, indices: list[int]) -> Iterator[Views]:
        def drawn(moment: motion.Moment) -> Views:
            index = moment.position
            mask = clip.masks[index].read() if index in clip.masks else clip.read_map(labels, index)
            looks = self._looks(clip, index, moment.frame, resize(mask, size_of(moment.frame)))
            return index, looks, moment.residual

        return prefetch(drawn, motion.moments(clip, self.view_side, indices))

    def _looks(
        self, clip: Clip, index: int, picture: np.ndarray, mask: np.ndarray
    ) -> list[views.Look]:
        random = seeded(0, f"views {clip.name}", index)  # the same features serve every seed
        count, pastes = views.view_count(index), clip.name.startswith(STILLS)
        return views.looks(random, picture, mask, self.view_side, count, pastes)

    def _with_tokens(
        self,
        data: TrainingSet,
        read: Callable[..., Iterable[Views]],
        clip: Clip,
        indices: list[int],
    ) -> Iterator[tuple]:
        """Yield each position with its arrays. The trunk runs on the caller's thread."""
        assert data.trunk
        each = ((item, {"frame": x.picture}) for item in read(clip, indices) for x in item[1])
        for _, group in groupby(in_batches(data.trunk, each), lambda result: result[0][0]):
            items, tokens = zip(*group, strict=True)
            index, looks, residual = items[0]
            arrays = [np.array(tokens, "f2"), [x.picture for x in looks], [x.mask for x in looks]]
            if residual is not None:
                cut = (
                    (motion.cropped(residual, self.motion_side, x.box), x.flipped) for x in looks
                )
                arrays.append(np.array([x[:, ::-1] if flipped else x for x, flipped in cut], "f2"))
            yield index, *map(np.asarray, arrays)
