"""Each format says which files it makes of a subject, and writes those that it is asked for."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import yaml
from PIL import Image

from ugpl.data.images import size_of, write_png
from ugpl.data.painting import tinted
from ugpl.formats.ledger import digest_of
from ugpl.rendering import annotations, videos
from ugpl.rendering.subjects import Subject
from ugpl.system.files import encoded
from ugpl.system.threads import prefetch

Advance = Callable[[], None]  # is called once for each frame


class Job(NamedTuple):
    topic: str  # of its ledger
    kind: str
    sources: dict[str, str]  # its files, each with a digest of what it is made from
    write: Callable[[Path, Collection[str], Advance], None]  # those of its files, in this folder
    frames: int = 0  # that it reads for its one file. Otherwise, each file is a frame.


def overlay(subjects: Sequence[Subject]) -> Iterator[Job]:
    for x in subjects:
        yield _video(
            x, "overlay.mp4", videos.H264, lambda x, i, frame: tinted(frame, *x.greys(i).values())
        )


def matte(subjects: Sequence[Subject]) -> Iterator[Job]:
    for x in subjects:
        yield _video(x, "matte.mov", videos.PRORES, lambda x, i, _: cv2.merge([x.merged(i)] * 3))


def alpha(subjects: Sequence[Subject]) -> Iterator[Job]:
    for x in subjects:
        yield _video(
            x, "alpha.mov", videos.PRORES_ALPHA, lambda x, i, frame: _cutout(frame, x.merged(i))
        )


def cutouts(subjects: Sequence[Subject]) -> Iterator[Job]:
    def save(subject: Subject, path: Path, index: int, frame: np.ndarray) -> None:
        write_png(path, _cutout(frame, subject.merged(index)))

    for x in subjects:
        yield _each_frame(
            x, "cutouts", f"{x.clip.name}/cutouts", ".png", save, x.clip.read_with_alpha
        )


def palette(subjects: Sequence[Subject]) -> Iterator[Job]:
    def save(subject: Subject, path: Path, index: int, _: object) -> None:
        numbers = annotations.numbered(subject.objects)
        image, options = annotations.palette_picture(subject.insides(index), numbers)
        image.save(path, **options)

    for x in subjects:
        yield _each_frame(x, "palette", x.clip.name, ".png", save)


def coco(subjects: Sequence[Subject]) -> Iterator[Job]:
    numbers = annotations.numbered(name for x in subjects for name in x.objects)

    def described(frame: tuple[Subject, int]) -> tuple[dict, dict]:
        (subject, index), clip = frame, frame[0].clip
        insides = subject.insides(index)
        width, height = size_of(next(iter(insides.values())))
        image = {
            "file_name": f"{clip.name}/{clip.frame_name(index)}.jpg",
            "width": width,
            "height": height,
        }
        return image, {k: annotations.run_lengths(x) for k, x in insides.items() if x.any()}

    def write(folder: Path, names: Collection[str], advance: Advance) -> None:
        images: list[dict] = []
        shapes: list[dict] = []
        for image, own in prefetch(
            described, ((x, i) for x in subjects for i in range(x.clip.length))
        ):
            images.append({"id": len(images) + 1} | image)
            for name, shape in own.items():
                ids = {"id": len(shapes) + 1, "image_id": len(images), "category_id": numbers[name]}
                shapes.append(ids | shape)
            advance()
        categories = [{"id": n, "name": name or "object"} for name, n in numbers.items()]
        content = {"info": {}, "images": images, "annotations": shapes, "categories": categories}
        (folder / next(iter(names))).write_text(json.dumps(content))

    yield from map(_pictures, subjects)
    source, count = (
        digest_of([(x.clip.name, x.sources) for x in subjects]),
        sum(x.clip.length for x in subjects),
    )
    yield Job("", "coco", {"annotations.json": source}, write, count)


def yolo(subjects: Sequence[Subject]) -> Iterator[Job]:
    classes = list(annotations.numbered(name for x in subjects for name in x.objects))

    def save(subject: Subject, path: Path, index: int, _: object) -> None:
        shown = (x for x in subject.insides(index).items() if x[1].any())
        path.write_text("".join(f"{classes.index(k)} {annotations.polygon(x)}\n" for k, x in shown))

    def write(folder: Path, names: Collection[str], _: Advance) -> None:
        named = {number: name or "object" for number, name in enumerate(classes)}
        content = yaml.safe_dump(
            {"train": "images", "val": "images", "names": named}, allow_unicode=True
        )
        (folder / next(iter(names))).write_bytes(encoded(content))

    yield from map(_pictures, subjects)
    for x in subjects:
        job = _each_frame(x, "yolo", f"labels/{x.clip.name}", ".txt", save)
        yield job._replace(sources={k: digest_of(y, classes) for k, y in job.sources.items()})
    yield Job("", "yolo", {"data.yaml": digest_of(classes)}, write)


FORMATS = {x.__name__: x for x in (overlay, cutouts, matte, alpha, palette, coco, yolo)}


def _video(subject: Subject, name: str, encoding: videos.Encoding, paint: Callable) -> Job:
    def write(folder: Path, _: Collection[str], advance: Advance) -> None:
        videos.write_video(folder / file, clip, partial(paint, subject), encoding, advance)

    clip, file = subject.clip, f"{subject.clip.name}/{name}"
    return Job(clip.name, Path(name).stem, {file: digest_of(subject.sources)}, write, clip.length)


def _each_frame(
    subject: Subject,
    kind: str,
    place: str,
    suffix: str,
    save: Callable,
    read: Callable | None = None,
) -> Job:
    """`save` takes the subject, a path, a position and, with `read`, the frame."""
    clip = subject.clip
    files = [f"{place}/{clip.frame_name(index)}{suffix}" for index in range(clip.length)]

    def write(folder: Path, names: Collection[str], advance: Advance) -> None:
        wanted = [index for index, name in enumerate(files) if name in names]
        frames = zip(wanted, read(wanted) if read else wanted, strict=True)
        for _ in prefetch(lambda x: save(subject, folder / files[x[0]], *x), frames):
            advance()

    return Job(clip.name, kind, dict(zip(files, subject.sources, strict=True)), write)


def _pictures(subject: Subject) -> Job:
    """Both COCO and YOLO need the frames, and may share them."""

    def save(_: Subject, path: Path, __: int, frame: np.ndarray) -> None:
        Image.fromarray(frame).save(path, quality=95)

    job = _each_frame(
        subject, "images", f"images/{subject.clip.name}", ".jpg", save, subject.clip.read
    )
    return job._replace(sources=dict.fromkeys(job.sources, subject.clip.digest))


def _cutout(frame: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """What is wholly transparent is black, so that the background is gone and not just hidden."""
    share = cv2.multiply(grey, np.ascontiguousarray(frame[..., 3]), scale=1 / 255)
    cutout = cv2.copyTo(frame, share)
    cutout[..., 3] = share
    return cutout
