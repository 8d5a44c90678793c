"""A sequence's labels follow its masks. A label that the user has edited is one more mask."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.images import read_picture, size_of, write_png
from ugpl.data.labels import Labels
from ugpl.data.mask_objects import divided
from ugpl.data.masks import Mask
from ugpl.data.objects import UNNAMED, HeldMask, folder_of, objects_of
from ugpl.errors import UgplError, some
from ugpl.formats.ledger import Ledger, Line, digest_of
from ugpl.inference.tracking import Tracking
from ugpl.models.task import BATCH
from ugpl.system.console import say
from ugpl.system.threads import prefetch

KIND = "labels"
UNION = UNNAMED  # all objects' labels lie where a lone object's do


class Sequence:
    """It is one clip's folder of labels. Making one refuses edits that cannot be followed."""

    def __init__(self, clip: Clip, out: Path) -> None:
        self.out, self.ledger, self.clip = out, Ledger(out, clip.name), clip
        self.drawn = objects_of(clip)
        self.objects = {name: dict(masks) for name, masks in self.drawn.items()}
        self.files = {
            Path(clip.name, folder_of(name), clip.map_name(index)).as_posix(): (name, index)
            for name in dict.fromkeys([*self.objects, UNION])
            for index in range(clip.length)
        }
        self.edited = self.ledger.foreign(KIND, self.files)
        for file in self.edited:  # the objects' own come first
            self._follow(file)
        self.objects = {name: dict(sorted(x.items())) for name, x in self.objects.items()}

    @property
    def masked(self) -> Clip:
        """Return the clip with each object's masks, and in `masks` any object's."""
        each = tuple(self.objects.values())
        masks = dict(sorted({i: mask for x in each for i, mask in x.items()}.items()))
        return replace(self.clip, masks=masks, objects=each)

    def each_object(self) -> list[Clip]:
        """Return clips that are named after the objects' folders."""
        return [
            replace(
                self.clip,
                name=Path(self.clip.name, folder_of(name)).as_posix(),
                masks=masks,
                objects=(),
            )
            for name, masks in self.objects.items()
        ]

    def stale(self, tracking: Tracking) -> dict[str, Line]:
        """Return the files that are missing, or that no longer follow the masks."""
        sources, edited = tracking.sources(self.clip, self.objects), set(self.edited)
        return {
            file: Line(KIND, sources[index], [], self._drawn_digest(name, index))
            for file, (name, index) in self.files.items()
            if file not in edited and not self.ledger.is_current(file, sources[index])
        }

    def renew(self, tracking: Tracking, stale: dict[str, Line], advance: Callable) -> None:
        wanted = {self.files[file]: file for file in stale}
        edited = {self.files[file] for file in self.edited}

        def write(found: tuple[int, dict[str, np.ndarray]]) -> None:
            index, labels = found
            for own in (name for name in self.objects if (name, index) in edited):
                kept = self.objects[own][index].read()  # its file stays, so it keeps every pixel
                labels = {name: x * (kept == 0) for name, x in labels.items()} | {own: kept}
            for name, grey in (labels | {UNION: reduce(np.maximum, labels.values())}).items():
                if file := wanted.get((name, index)):
                    write_png(scratch / file, grey)

        if stale:
            labels = tracking.labels(self.clip, self.objects, {index for _, index in wanted})
            with (
                self.ledger.renewing(stale) as scratch,
                closing(prefetch(write, labels, held=BATCH)) as writes,
            ):
                for _ in writes:
                    advance()
        if kept := self.ledger.remove(KIND, set(self.ledger.names(KIND)) - self.files.keys()):
            say(f"Left in {self.out}, as edited labels of an object without masks: {some(kept)}.")

    def _follow(self, file: str) -> None:
        (name, index), path = self.files[file], self.out / file
        values = Labels({0: Mask((path,))}, soft=True).decode(0).values
        self._require_size(path, values, index)
        line, drawn = self.ledger.lines.get(file), self._drawn_digest(name, index)
        if drawn not in ("", line and line.mask) and not self._is_drawn_so(name, index, values):
            raise UgplError(
                f"{path} was edited, and {self.clip.masks[index].path} is new or changed too. "
                "Remove the one that is wrong."
            )
        parts = {name: values} if name in self.objects else self._divided(path, values, index)
        for name, part in parts.items():
            held = self.objects[name].get(index)
            if not (held and held.path.is_relative_to(self.out / self.clip.name)):
                self.objects[name][index] = HeldMask.of(part, path)

    def _divided(self, path: Path, values: np.ndarray, index: int) -> dict[str, np.ndarray]:
        """What was painted on the union goes to the object that is nearest."""
        if len(self.objects) == 1 or not values.any():
            return dict.fromkeys(self.objects, values)
        files = [path.parent / folder_of(name) / path.name for name in self.objects]
        regions = [read_picture(x, "L") > 0 for x in files if x.exists()]
        if len(regions) < len(files) or not np.any(regions) or regions[0].shape != values.shape:
            raise UgplError(
                f"{path} was edited, but does not say which object is which. "
                f"Remove it, and edit the object's own label, such as {files[0]}."
            )
        return dict(zip(self.objects, divided(values, regions), strict=True))

    def _require_size(self, path: Path, values: np.ndarray, index: int) -> None:
        sizes = [size_of(next(iter(self.clip.masks.values())).read())]
        if size_of(values) not in sizes:  # a clip's frames may differ
            sizes = [size_of(next(self.clip.read([index])))]
        if size_of(values) not in sizes:
            raise UgplError(
                f"{path} was edited, and no longer has its frame's size, "
                f"{sizes[0][0]}x{sizes[0][1]}. Save it at that size, or remove it."
            )

    def _drawn_masks(self, name: str, index: int) -> list[HeldMask]:
        return [x[index] for own, x in self.drawn.items() if name in (own, UNION) and index in x]

    def _drawn_digest(self, name: str, index: int) -> str:
        masks = self._drawn_masks(name, index)
        return digest_of(*(x.digest for x in masks)) if masks else ""

    def _is_drawn_so(self, name: str, index: int, values: np.ndarray) -> bool:
        drawn = reduce(np.maximum, (x.read() for x in self._drawn_masks(name, index)))
        return np.array_equal(drawn > 127, values > 127)
