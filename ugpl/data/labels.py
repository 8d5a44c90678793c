"""Pseudo labels that another tool or a person made."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ugpl.console import progress
from ugpl.data.checks import require_size
from ugpl.data.clips import Clip
from ugpl.data.findings import Findings
from ugpl.data.images import Size, open_image, read_picture, size_of
from ugpl.data.mask_encodings import NOISE, spread
from ugpl.data.masks import Mask, Remarks
from ugpl.data.pairing import folders_of, masks_in
from ugpl.errors import some
from ugpl.threads import prefetch

SOFT_LEVELS = 32  # more greys than a mask has objects


@dataclass(frozen=True)
class Labels:
    """One clip's, for its frames without a mask."""

    files: dict[int, Mask]
    # Probabilities are read as they are. As a mask, a faint one would be numbered objects.
    soft: bool

    def of(self, clip: Clip) -> Iterator[tuple[int, np.ndarray]]:
        """A label for every frame. Given masks stay as they are."""
        for index, mask in clip.masks.items():
            yield index, mask.read()
        for index, label in self.files.items():
            yield index, read_picture(label.path, "L") if self.soft else label.read()


def find_labels(
    root: Path, clips: list[Clip], every: int, sizes: dict[Path, set[Size]], findings: Findings
) -> dict[str, Labels]:
    """Every file is read through. `sizes` has those of each source's frames."""
    folders, found, remarks = folders_of(root, clips), {}, Remarks()

    def check(clip: Clip) -> tuple[Labels, Findings]:
        own, kept = Findings(), clip.thinned(every).masks
        given = masks_in(folders[clip.name], clip, own) if clip.name in folders else {}
        wanted = [index for index in range(clip.length) if index not in kept]
        if missing := [clip.map_name(index) for index in wanted if index not in given]:
            own.problems.append(
                f"{root / clip.name} lacks the labels {some(missing)}. "
                "Supply one for every training frame without a mask."
            )
        if beyond := [label.path for index, label in given.items() if index >= clip.length]:
            own.problems.append(f"{beyond[0]} is past the last frame. Number the files from 0.")
        files = {index: given[index] for index in wanted if index in given}
        if any(i in clip.masks and x.path.samefile(clip.masks[i].path) for i, x in files.items()):
            own.problems.append(
                f"{root} holds the masks that --every withholds. Give other labels."
            )
        soft = False
        with own.collecting():
            soft = any(map(_is_soft, files.values()))
        for label in files.values():
            with own.collecting():
                if soft:
                    size = open_image(label.path).size
                else:
                    values, remark = label.decode()
                    size = size_of(values)
                    remarks.add(label, remark)
                if size not in sizes[clip.source]:
                    require_size(label.path, size, min(sizes[clip.source]), own)
        return Labels(files, soft), own

    with progress("labels", len(clips)) as advance:
        for clip, (labels, own) in zip(clips, prefetch(check, clips), strict=True):
            found[clip.name] = labels
            findings.add(own)
            advance()
    remarks.report(findings)
    return found


def _is_soft(label: Mask) -> bool:
    """Many greys, a few that rise without an edge, or nothing near black or white."""
    image = open_image(label.path)
    if len(label.files) > 1 or image.mode != "L" or image.format == "JPEG":
        return False
    greys, values = image.getcolors(SOFT_LEVELS), np.asarray(image)
    if values.min() > NOISE and values.max() < 255 - NOISE:
        return True
    return greys is None or (len(greys) > 2 and bool(spread(values).max() < values.max() / 2))
