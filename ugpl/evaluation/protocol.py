"""The DAVSOD benchmark's protocol (Fan and others, CVPR 2019), which the paper's figures follow."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ugpl.console import progress, say
from ugpl.data import names, pairing
from ugpl.data.clips import Clip
from ugpl.data.findings import Findings, strictly
from ugpl.data.images import read_picture, resize, size_of
from ugpl.data.mask_encodings import Remark
from ugpl.data.masks import Mask, Remarks
from ugpl.errors import some
from ugpl.evaluation.scores import FrameScore, Score, Scores
from ugpl.threads import prefetch

Maps = dict[str, dict[int, Path]]  # by clip and frame position


def scored_masks(clips: list[Clip], every: int = 1) -> list[Clip]:
    """The clips that have masks to score, with only those.

    These are the masks that `every` withholds or, without it, all but a video's first and last.
    """
    if every > 1:
        reduced = [clip.withheld(every) for clip in clips if not clip.sparse]
    else:
        reduced = [
            clip if clip.stills else replace(clip, masks=dict(list(clip.masks.items())[1:-1]))
            for clip in clips
        ]
    if empty := [clip.name for clip in reduced if not clip.masks]:
        say(f"Not scored, with fewer than {2 if every > 1 else 3} masks: {some(empty)}.")
    return [clip for clip in reduced if clip.masks]


def find_maps(root: Path, clips: list[Clip], findings: Findings) -> Maps:
    """A map for every mask. Still images' maps may lie in `root` itself."""
    folders, found = pairing.folders_of(root, clips), {}
    for clip in clips:
        folder = folders.get(clip.name)
        if clip.stills and not folder:
            folder = names.child(root, clip.dataset) or root
        maps = pairing.pair(names.files(folder), clip, findings)[0] if folder else {}
        if missing := [clip.map_name(index) for index in clip.masks if index not in maps]:
            findings.problems.append(
                f"{folder or root / clip.name} lacks the maps {some(missing)}. "
                "Write them, or choose another --split."
            )
        found[clip.name] = {index: maps[index] for index in clip.masks if index in maps}
    return found


def score_folder(root: Path, clips: list[Clip]) -> Scores:
    with strictly(listed_by_check=False) as findings:
        maps = find_maps(root, clips, findings)
    return score(maps, clips, mention_masks=False)


def score(maps: Maps, clips: list[Clip], mention_masks: bool = True) -> Scores:
    remarks, resized = Remarks(), 0
    with progress("score", sum(len(clip.masks) for clip in clips)) as advance:

        def frames(clip: Clip) -> Iterator[tuple[int, FrameScore]]:
            nonlocal resized
            pairs = ((maps[clip.name][index], mask) for index, mask in clip.masks.items())
            for index, result in zip(clip.masks, prefetch(_score_files, pairs), strict=True):
                remarks.add(clip.masks[index], result[1])
                resized += result[2]
                advance()
                yield index, result[0]

        sequences = {clip.name: Score.of_frames(frames(clip)) for clip in clips}
    if mention_masks:
        with strictly() as findings:
            remarks.report(findings)
    if resized:
        say(f"{resized} maps were resized to their masks for scoring. The files are unchanged.")
    return Scores.of(sequences, {clip.name: clip.dataset for clip in clips})


def score_pair(grey: np.ndarray, mask: np.ndarray) -> FrameScore:
    from ugpl.evaluation.measures import score_frame  # whose library takes a second to load

    return score_frame(grey if grey.shape == mask.shape else resize(grey, size_of(mask)), mask)


def _score_files(files: tuple[Path, Mask]) -> tuple[FrameScore, Remark, bool]:
    grey, (mask, remark) = read_picture(files[0], "L"), files[1].decode()
    return score_pair(grey, mask), remark, grey.shape != mask.shape
