"""The DAVSOD benchmark's protocol (Fan and others, CVPR 2019), which the paper's figures follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ugpl.console import progress, say
from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.images import read_picture, resize, size_of
from ugpl.data.masks import read_mask
from ugpl.errors import UgplError, some
from ugpl.evaluation.measures import FrameScore, score_frame
from ugpl.threads import prefetch


@dataclass(frozen=True)
class Score:
    s: float
    max_f: float
    mae: float
    frames: int


@dataclass(frozen=True)
class Scores(Score):
    sequences: dict[str, Score]

    def __str__(self) -> str:
        return (
            f"S {self.s:.3f}  max F {self.max_f:.3f}  MAE {self.mae:.3f}  "
            f"({self.frames} frames of {len(self.sequences)} sequences)"
        )


def scored_masks(clips: list[Clip], every: int = 1) -> list[Clip]:
    """The clips that have masks to score, with only those.

    These are the masks that `every` withholds or, without it, all but the first and the last.
    """
    if every > 1:
        reduced = [clip.withheld(every) for clip in clips]
    else:
        reduced = [replace(clip, masks=dict(list(clip.masks.items())[1:-1])) for clip in clips]
    if empty := [clip.name for clip in reduced if not clip.masks]:
        say(f"Not scored, with fewer than {2 if every > 1 else 3} masks: {some(empty)}.")
    return [clip for clip in reduced if clip.masks]


def score(maps: Path, clips: list[Clip]) -> Scores:
    """Average over each clip's masks, then over the clips without weights."""
    pairs = {clip.name: _pair_maps(maps, clip) for clip in clips}
    means: dict[str, FrameScore] = {}
    resized = 0
    with progress("score", sum(map(len, pairs.values()))) as advance:
        for name, files in pairs.items():
            frames = []
            for frame, was_resized in prefetch(_score_files, files):
                frames.append(frame)
                resized += was_resized
                advance()
            means[name] = _mean(frames)
    if resized:
        say(f"{resized} maps were resized to their masks for scoring. The files are unchanged.")
    sequences = {
        name: Score(m.s, float(m.f.max()), m.mae, len(pairs[name])) for name, m in means.items()
    }
    total = _mean(list(means.values()))
    return Scores(
        total.s, float(total.f.max()), total.mae, sum(map(len, pairs.values())), sequences
    )


def _pair_maps(maps: Path, clip: Clip) -> list[tuple[Path, Path]]:
    folder = names.child(maps, clip.name)
    found = names.pair(names.files(folder), clip.files) if folder else {}
    if missing := [f"{clip.frame_name(index)}.png" for index in clip.masks if index not in found]:
        raise UgplError(
            f"{maps / clip.name} lacks the maps {some(missing)}. "
            "Write them, or choose another --split."
        )
    return [(found[index], mask) for index, mask in clip.masks.items()]


def _score_files(files: tuple[Path, Path]) -> tuple[FrameScore, bool]:
    grey, mask = read_picture(files[0], "L"), read_mask(files[1])
    differs = grey.shape != mask.shape
    return score_frame(resize(grey, size_of(mask)) if differs else grey, mask), differs


def _mean(scores: Sequence[FrameScore]) -> FrameScore:
    s, f, mae = (np.mean(column, axis=0) for column in zip(*scores, strict=True))
    return FrameScore(float(s), f, float(mae))
