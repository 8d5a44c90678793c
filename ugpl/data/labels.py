"""This module reads pseudo labels and saliency maps that another tool or a person made."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ugpl.data import names
from ugpl.data.checks import require_size
from ugpl.data.clips import Clip
from ugpl.data.conventions import ConventionsFile
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.images import Size, open_image, read_picture, size_of
from ugpl.data.mask_encodings import LARGEST_INDEX, Decoded, is_coloured, is_lossy, strength_of
from ugpl.data.mask_folders import unmergeable, with_masks_in, with_objects
from ugpl.data.mask_shapes import NOISE, spread
from ugpl.data.masks import Mask
from ugpl.data.pairing import folders_of, pair_all
from ugpl.data.review import Sketch, review
from ugpl.errors import some
from ugpl.system.console import progress
from ugpl.system.threads import prefetch

SOFT_LEVELS = 32  # more greys than a mask has objects


@dataclass(frozen=True)
class Labels:
    """These are one clip's labels or maps, by frame position."""

    files: dict[int, Mask]
    # Probabilities are read as they are. As a mask, a faint one would be numbered objects.
    soft: bool

    def decode(self, index: int) -> Decoded:
        label = self.files[index]
        as_is = self.soft and len(label.files) == 1 and not label.conventions.object
        greys = _greys(label.path) if as_is else None
        return label.decode() if greys is None else Decoded(greys)

    def of(self, clip: Clip) -> Iterator[tuple[int, np.ndarray]]:
        """Yield a label for every frame. Given masks stay as they are."""
        for index, mask in clip.masks.items():
            yield index, mask.read()
        for index in self.files:
            yield index, self.decode(index).values


def as_maps(files: dict[int, Mask]) -> Labels:
    """Greys are scored as they are, as the benchmarks do, unless they number objects."""

    def is_bright(label: Mask) -> bool:
        return (greys := _greys(label.path)) is not None and greys.max() > LARGEST_INDEX

    return Labels(files, any(map(is_bright, files.values())) or _any_soft(files.values()))


def find_labels(
    root: Path,
    clips: list[Clip],
    every: int,
    sizes: dict[Path, set[Size]],
    diagnostics: Diagnostics,
) -> dict[str, Labels]:
    """Every file is read through. `sizes` has those of each source's frames."""
    folders, found, file = folders_of(root, clips), {}, ConventionsFile(root)

    def check(clip: Clip) -> tuple[Labels, Diagnostics]:
        own, kept = Diagnostics(), clip.thinned(every).masks
        supplied = replace(clip, masks={}, conventions=file.of(clip.name))
        if clip.name in folders:
            supplied = _with_labels_in(folders[clip.name], supplied, own)
        given = supplied.masks
        wanted = [index for index in range(clip.length) if index not in kept]
        if beyond := [label.path for index, label in given.items() if index >= clip.length]:
            own.problems.append(past_the_end(beyond[0], supplied))
        if missing := [clip.map_name(index) for index in wanted if index not in given]:
            own.problems.append(
                f"{root / clip.name} lacks the labels {some(missing)}. "
                "Supply one for every training frame without a mask."
            )
        files = {index: given[index] for index in wanted if index in given}
        if any(i in clip.masks and x.path.samefile(clip.masks[i].path) for i, x in files.items()):
            own.problems.append(
                f"{root} holds the masks that --every withholds. Give other labels."
            )
        labels, sketches = Labels(files, False), {}
        with own.collecting():
            labels = Labels(files, _any_soft(files.values()))
        for index, label in files.items():
            with own.collecting():
                decoded = labels.decode(index)
                sketches[index], size = Sketch.of(decoded), size_of(decoded.values)
                if size not in sizes[clip.source]:
                    require_size(label.path, size, min(sizes[clip.source]), own)
        own.problems += review(supplied, sketches, drawn=False)
        return labels, own

    with progress("labels", len(clips)) as advance:
        for clip, (labels, own) in zip(clips, prefetch(check, clips), strict=True):
            found[clip.name] = labels
            diagnostics.add(own)
            advance()
    return found


def past_the_end(path: Path, clip: Clip) -> str:
    """Return the refusal of another tool's file whose number is beyond the clip's last frame."""
    question = clip.conventions.question("numbering", {"they count from 1": "from 1"})
    return f"{path} is past the last frame. Number the files from 0.{question}"


def _with_labels_in(folder: Path, clip: Clip, diagnostics: Diagnostics) -> Clip:
    """Labels must cover every frame, so folders beside them, such as cut-outs, can add nothing."""
    if names.files(folder) and not clip.conventions.frame_number:
        files = pair_all(names.pictures(folder, diagnostics), clip, diagnostics, clip.conventions)
        return with_objects(clip, files, {}, diagnostics)
    if (clip := with_masks_in(folder, clip, diagnostics)).objects:
        diagnostics.problems.append(unmergeable(clip, "into labels"))
    return clip


def _greys(path: Path) -> np.ndarray | None:
    """Return a picture's alpha if it is on transparency, or its greys, or None if
    it has colours.
    """
    image = open_image(path)
    if image.mode == "L" and not image.has_transparency_data:
        return np.asarray(image)
    strength, ground = strength_of(image)
    if ground == "transparent":
        return strength
    if image.mode.startswith("I") and np.asarray(image).max() > 255:
        return read_picture(path, "L")
    if image.mode == "F" and 0 <= (values := np.asarray(image)).min() <= values.max() <= 1:
        return np.rint(255 * values).astype(np.uint8)
    return None if is_coloured(image, tolerance=8 * is_lossy(image, path)) else strength


def _any_soft(labels: Iterable[Mask]) -> bool:
    return any(map(_is_soft, labels))


def _is_soft(label: Mask) -> bool:
    """Look for many greys, a few that rise without an edge, or nothing near black or white."""
    if len(label.files) > 1 or (values := _greys(label.path)) is None:
        return False
    if values.min() > NOISE and values.max() < 255 - NOISE:
        return True
    if label.path.suffix.lower() != ".png" and is_lossy(open_image(label.path), label.path):
        between = (values > NOISE) & (values < 255 - NOISE)  # ringing stays outside of this
        return bool((between & (spread(values) < NOISE)).mean() > 0.01)
    levels = np.count_nonzero(np.bincount(values.ravel()))
    return levels > SOFT_LEVELS or (levels > 2 and bool(spread(values).max() < values.max() / 2))
