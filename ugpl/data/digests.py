"""Digests tell whether inputs are still the same, wherever they have moved."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ugpl.data.clips import Clip
from ugpl.data.conventions import Conventions, Foreground
from ugpl.data.names import folded
from ugpl.data.stills import Still


def content_digest(paths: Iterable[Path]) -> str:
    """Hash the files' bytes, under whatever names."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:32]


def listing_digest(
    clips: Sequence[Clip] = (), stills: Sequence[Still] = (), files: Sequence[Path] = ()
) -> str:
    """Hash the masks and `files` as they are read, and the other files' names and sizes.

    Run folders store this, so it must stay the same for the same data.
    """
    digest = hashlib.sha256()
    masks = [path for clip in clips for mask in clip.masks.values() for path in mask.files]
    masks += [mask.path for _, mask in stills]
    others = [path for clip in clips for path in (*clip.footage, *clip.flow.values())]
    shared = dict.fromkeys(x for x in masks if x.suffix.lower() == ".json")  # as COCO's is
    for path in [*(x for x in masks if x not in shared), *shared, *files]:
        digest.update(os.fsencode(path.name) + path.read_bytes())
    for path in others + [image for image, _ in stills]:
        digest.update(os.fsencode(f"{path.name} {path.stat().st_size}"))
    digest.update(json.dumps([clip.name + "/sparse" * clip.sparse for clip in clips]).encode())
    readings = [_reading(clip.conventions, clip) for clip in clips if clip.masks]
    digest.update("".join(readings + [_reading(x.conventions) for _, x in stills[:1]]).encode())
    return digest.hexdigest()


def aliases(clip: Clip) -> list[str]:
    """Return digests that know a clip in any encoding: by its name, and by its first mask."""
    first = [np.packbits(x.read() > 128).tobytes() for x in islice(clip.masks.values(), 1)]
    marks = [os.fsencode(folded(clip.own_name or clip.name)), *(x for x in first if any(x))]
    return [hashlib.sha256(b"%d %b" % (clip.length, x)).hexdigest()[:32] for x in marks]


def footage_listing_digest(clip: Clip) -> str:
    return listing_digest([replace(clip, masks={})])


def _reading(stated: Conventions, clip: Clip | None = None) -> str:
    """Describe how the masks are read. This is empty where no statement changes that."""
    moved = stated.renumbers or stated.frame_number or (clip and clip.objects)
    places = [list(masks) for masks in (clip.masks, *clip.objects)] if clip and moved else []
    side = stated.object if stated.object != Foreground("white") else None
    return json.dumps([places, side]) if places or side else ""
