"""A subject is a clip with its maps or labels, as they lie in a folder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ugpl.data import names
from ugpl.data.checks import require_size
from ugpl.data.clips import Clip
from ugpl.data.conventions import ConventionsFile
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.digests import content_digest
from ugpl.data.images import Size, verified_size
from ugpl.data.labels import Labels, as_maps, past_the_end
from ugpl.data.masks import Mask
from ugpl.data.objects import OBJECTS, UNNAMED, name_of, objects_of
from ugpl.data.pairing import pair
from ugpl.errors import UgplError, some
from ugpl.formats.ledger import digest_of
from ugpl.models.tracker.following import exclusive
from ugpl.system.threads import prefetch

Greys = dict[str, np.ndarray]  # one frame's maps, by the objects' names


@dataclass(frozen=True)
class Subject:
    clip: Clip
    union: Labels
    objects: Mapping[str, Labels]

    @cached_property
    def sources(self) -> list[str]:
        """Return a digest for each frame, which changes with its maps."""
        each = self.union, *self.objects.values()
        files = ([x.files[index].path for x in each] for index in range(self.clip.length))
        return [digest_of(self.clip.digest, *self.objects, content_digest(x)) for x in files]

    def merged(self, index: int) -> np.ndarray:
        return self.union.decode(index).values

    def greys(self, index: int) -> Greys:
        return {name: x.decode(index).values for name, x in self.objects.items()}

    def insides(self, index: int) -> Greys:
        """Return where each object is over a half, and surer than the others."""
        greys = self.greys(index)
        owned = exclusive(list(greys.values()), given=range(len(greys)))
        return {name: x > 127 for name, x in zip(greys, owned, strict=True)}

    def only(self, name: str) -> "Subject":
        found = [x for x in self.objects if names.folded(x) == names.folded(name)]
        if not found:
            raise UgplError(
                f"{self.clip.name} has no object {name!r}. "
                f"Its named objects are: {some(filter(None, self.objects), 10) or 'none'}."
            )
        return Subject(self.clip, own := self.objects[found[0]], {found[0]: own})


def own_subject(clip: Clip, folder: Path) -> Subject:
    """Return the subject of a sequence's folder that ugpl wrote."""

    def labels(place: Path) -> Labels:
        return Labels({i: Mask((place / clip.map_name(i),)) for i in range(clip.length)}, True)

    inner = names.folders(folder / OBJECTS) if (folder / OBJECTS).is_dir() else []
    objects = {name_of(x): labels(x) for x in inner}
    whole = {k: x for k, x in objects.items() if all(y.path.exists() for y in x.files.values())}
    return Subject(clip, labels(folder), whole or {UNNAMED: labels(folder)})


def found_subject(clip: Clip, folder: Path, sizes: set[Size], diagnostics: Diagnostics) -> Subject:
    """Find any tool's maps of a clip, and check them. Palettes and colours are objects."""
    bare = replace(
        clip, masks={}, objects=(), conventions=ConventionsFile(folder.parent).of(clip.name)
    )

    def files_in(place: Path) -> dict[int, Mask]:
        paired = pair(names.files(place), bare, diagnostics, bare.conventions)[0]
        if beyond := [path for index, path in paired.items() if index >= clip.length]:
            raise UgplError(past_the_end(beyond[0], bare))
        if missing := [clip.map_name(i) for i in range(clip.length) if i not in paired]:
            raise UgplError(f"{place} lacks the maps {some(missing)}. Supply one for each frame.")
        for path, size in _sized(paired):
            if size not in sizes:
                require_size(path, size, min(sizes), diagnostics)
        return {index: Mask((path,), bare.conventions) for index, path in paired.items()}

    union = as_maps(files_in(folder))
    if inner := names.folders(folder / OBJECTS) if (folder / OBJECTS).is_dir() else []:
        return Subject(clip, union, {name_of(x): as_maps(files_in(x)) for x in inner})
    if union.soft:
        return Subject(clip, union, {UNNAMED: union})
    objects = objects_of(replace(bare, masks=union.files))
    return Subject(clip, union, {name: Labels(dict(x), False) for name, x in objects.items()})


def _sized(files: Mapping[int, Path]) -> Iterator[tuple[Path, Size]]:
    return zip(files.values(), prefetch(verified_size, files.values()), strict=True)
