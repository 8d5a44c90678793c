"""This is the DAVSOD benchmark's protocol (Fan and others, CVPR 2019), which the paper's figures
follow.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ugpl.data.clips import Clip
from ugpl.data.images import size_of
from ugpl.data.labels import Labels
from ugpl.data.masks import Mask
from ugpl.errors import some
from ugpl.evaluation.scores import FrameScore, Score, Scores
from ugpl.formats.manifest import Entry
from ugpl.system.console import progress, say
from ugpl.system.threads import prefetch


def scored_masks(clips: list[Clip]) -> list[Clip]:
    """Return the clips that have masks to score maps on, with only those: all but a video's two
    ends.
    """
    inner = [x if x.stills else replace(x, masks=dict(list(x.masks.items())[1:-1])) for x in clips]
    return with_any_masks(inner, "with fewer than 3 masks")


def withheld_masks(clips: list[Clip], entries: Mapping[str, Entry], every: int) -> list[Clip]:
    """Return the clips that have masks to score labels on, with only those: all that were not
    given.
    """

    def withheld(clip: Clip) -> Clip:
        given = set(entries[clip.name].given or ())
        return clip.without_masks({i for i in clip.masks if clip.frame_name(i) in given})

    return with_any_masks([withheld(x) for x in clips if not x.sparse]) if every > 1 else []


def with_any_masks(clips: list[Clip], reason: str = "with no mask withheld") -> list[Clip]:
    if empty := [clip.name for clip in clips if not clip.masks]:
        say(f"Not scored, {reason}: {some(empty)}.")
    return [clip for clip in clips if clip.masks]


def score_folder(root: Path, clips: list[Clip], trained_on: Collection[str] = ()) -> Scores:
    """Score the maps or labels that ugpl has written."""

    def maps(clip: Clip) -> Labels:
        return Labels({i: Mask((root / clip.name / clip.map_name(i),)) for i in clip.masks}, True)

    return score({clip.name: maps(clip) for clip in clips}, clips, trained_on)


def score(maps: Mapping[str, Labels], clips: list[Clip], trained_on: Collection[str]) -> Scores:
    resized = 0
    with progress("score", sum(len(clip.masks) for clip in clips)) as advance:

        def frames(clip: Clip) -> Iterator[tuple[int, FrameScore]]:
            nonlocal resized

            def scored(index: int) -> tuple[int, FrameScore, bool]:
                grey, mask = maps[clip.name].decode(index).values, clip.masks[index].read()
                return index, score_pair(grey, mask), grey.shape != mask.shape

            for index, result, was_resized in prefetch(scored, clip.masks):
                resized += was_resized
                advance()
                yield index, result

        sequences = {
            x.name: replace(Score.of_frames(frames(x)), trained_on=int(x.name in trained_on))
            for x in clips
        }
    if resized:
        say(f"{resized} maps were resized to their masks for scoring. The files are unchanged.")
    return Scores.of(sequences, {clip.name: clip.dataset for clip in clips})


def score_pair(grey: np.ndarray, mask: np.ndarray) -> FrameScore:
    from ugpl.evaluation.measures import score_frame  # whose library takes a second to load

    # Pillow's bicubic filter has the kernel of MATLAB's imresize, and antialiases as that does.
    resized = Image.fromarray(grey).resize(size_of(mask), Image.Resampling.BICUBIC)
    return score_frame(np.asarray(resized), mask)
