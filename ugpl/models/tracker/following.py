"""Each object is followed from its masks to the middle of the gaps between them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from heapq import merge
from itertools import chain, islice, pairwise
from operator import itemgetter

import cv2
import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.images import Size, resize, size_of
from ugpl.data.masks import Mask
from ugpl.models.dino import motion
from ugpl.models.task import Predictors
from ugpl.models.tracker.gaps import Gap, gaps_of
from ugpl.models.tracker.thin_parts import thin_parts_of, with_thin_parts
from ugpl.models.tracker.tracks import Reference, Shot, Track, reference_of, solid
from ugpl.system.threads import prefetch

JPEG = [
    cv2.IMWRITE_JPEG_QUALITY,
    97,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
]

Masks = Mapping[int, Mask]
Labels = Iterator[tuple[int, list[np.ndarray]]]  # positions in order, with each object's label


def exclusive(labels: Sequence[np.ndarray], given: Collection[int] = ()) -> list[np.ndarray]:
    """Give each pixel to one object: to a `given` mask that covers it, or else to the surest.

    That object takes the other labels' shares too, so that no seam shows where two meet.
    """
    if len(labels) < 2:
        return list(labels)
    made = [x for n, x in enumerate(labels) if n not in given] or [np.zeros_like(labels[0])]
    union = reduce(np.maximum, (labels[n] for n in given), reduce(cv2.add, made))
    claims = [x + np.uint16(256) * (x > 127) * (n in given) for n, x in enumerate(labels)]
    best, free, owned = reduce(np.maximum, claims), union > 0, []
    for claim in claims:
        owned.append(union * (wins := free & (claim == best)))
        free &= ~wins
    return owned


def followed(
    predictors: Predictors,
    side: int,
    clip: Clip,
    objects: Sequence[Masks],
    wanted: Collection[int] | None = None,
) -> Labels:
    """Yield the labels of the wanted frames, or of all. The objects share their masked frames."""
    wanted = set(range(clip.length) if wanted is None else wanted)
    gaps = [x for x in gaps_of(list(objects[0]), clip.length) if wanted.intersection(x.frames)]
    given = ((i, [x[i].read() for x in objects]) for i in objects[0] if i in wanted)
    made: Labels = (x for x in _Sweep(predictors, side, clip, objects, gaps) if x[0] in wanted)
    made = islice(made, len(wanted - objects[0].keys()))  # or it would finish the last gap
    return merge(given, made, key=itemgetter(0))


class _Sweep:
    """It reads the clip twice, since a gap needs the masked frame at its end from the start."""

    def __init__(
        self, predictors: Predictors, side: int, clip: Clip, objects: Sequence[Masks], gaps: list
    ) -> None:
        self.predictors, self.side, self.clip = predictors, side, clip
        self.objects, self.gaps = objects, gaps
        self.shown = [[i for i, mask in x.items() if not mask.is_empty()] for x in objects]
        self.encoded: dict[tuple[int, int], Reference] = {}  # by the object and the position
        self.shots: dict[int, Shot] = {}

    def __iter__(self) -> Labels:
        needs = [
            {*x.ends, *(i for each in self.shown for i in x.references(each))} for x in self.gaps
        ]
        last_use = {index: n for n, each in enumerate(needs) for index in each}
        early = {
            i for x, each in zip(self.gaps, needs, strict=True) for i in each if i > x.frames.stop
        }
        self.shots = dict(self._read(early))
        masked, frames = self._read(last_use), self._read(i for x in self.gaps for i in x.frames)
        for n, (gap, needed) in enumerate(zip(self.gaps, needs, strict=True)):
            while needed - self.shots.keys():
                self.shots.update([next(masked)])
            yield from self._gap(gap, (shot for _, shot in islice(frames, len(gap.frames))))
            self.shots = {i: x for i, x in self.shots.items() if last_use[i] > n}
            self.encoded = {key: x for key, x in self.encoded.items() if key[1] in self.shots}

    def _read(self, indices: Iterable[int]) -> Iterator[tuple[int, Shot]]:
        frames = self.clip.read_numbered(sorted(indices))
        return prefetch(lambda x: (x[0], Shot.of(x[1], self.side)), frames, workers=1)

    def _gap(self, gap: Gap, shots: Iterator[Shot]) -> Labels:
        ends = [
            {i: thin_parts_of(x[i].read(), size_of(self.shots[i].frame)) for i in gap.ends}
            for x in self.objects
        ]

        def finished(index: int, labels: Iterable[np.ndarray], size: Size) -> tuple[int, list]:
            sources = ([(x, gap.weight(i, index)) for i, x in each.items() if x] for each in ends)
            return index, [
                resize(x, size) for x in map(with_thin_parts, map(solid, labels), sources)
            ]

        onward = self._chain(gap, gap.before, islice(shots, gap.turn - gap.frames.start))
        for index, (labels, size) in enumerate(onward, gap.frames.start):
            yield finished(index, labels, size)
        # What must wait is compressed, so that a long gap takes little memory.
        held = [x._replace(frame=_packed(x.frame), grey=_packed(x.grey)) for x in shots]
        unpacked = (
            x._replace(frame=_unpacked(x.frame), grey=_unpacked(x.grey)) for x in held[::-1]
        )
        back = [
            ([cv2.imencode(".png", x)[1] for x in labels], size)
            for labels, size in (self._chain(gap, gap.after, unpacked) if held else ())
        ]
        for index, (labels, size) in enumerate(back[::-1], gap.turn):
            yield finished(index, map(_unpacked, labels), size)

    def _chain(
        self, gap: Gap, start: int | None, shots: Iterable[Shot]
    ) -> Iterator[tuple[list[np.ndarray], Size]]:
        def linked(pair: tuple) -> tuple[Shot, motion.Link | None]:
            earlier, shot = pair
            fits = earlier and earlier.grey.shape == shot.grey.shape and not self.clip.stills
            return shot, motion.link(shot.grey, earlier.grey) if fits else None

        tracks = [self._track(n, gap, start) for n in range(len(self.objects))]
        first = None if start is None else self.shots[start]
        for shot, link in prefetch(linked, pairwise(chain([first], shots)), workers=1):
            labels = exclusive([track.next(shot.frame, link) for track in tracks])
            for track, label in zip(tracks, labels, strict=True):
                track.label = label
            yield labels, shot.size

    def _track(self, number: int, gap: Gap, start: int | None) -> Track:
        masks, references = self.objects[number], gap.references(self.shown[number])
        for index in (i for i in references if (number, i) not in self.encoded):
            shown = self.shots[index].frame, masks[index].read()
            self.encoded[number, index] = reference_of(self.predictors("encode"), self.side, *shown)
        masked = [self.encoded[number, index] for index in references]
        recent = masked[references.index(start)] if start in references else None
        label = None if start is None else masks[start].read()
        return Track(self.predictors, self.side, masked, recent, label)


def _packed(picture: np.ndarray) -> np.ndarray:
    return cv2.imencode(".jpg", picture, JPEG)[1]


def _unpacked(content: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.imdecode(content, cv2.IMREAD_UNCHANGED))
