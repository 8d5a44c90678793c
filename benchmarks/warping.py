"""This scores the `guided` recipe's priors alone, which are masks carried by flow.

python -m benchmarks.warping DATA [--every N ...] [--split train]
"""

import argparse
from pathlib import Path
from statistics import fmean

from ugpl.data.clips import Clip
from ugpl.data.images import resize, size_of
from ugpl.evaluation.measures import structure
from ugpl.models.guided.priors import unmasked_priors
from ugpl.models.registry import preset
from ugpl.training.run_data import gather_for_labels


def warped(clip: Clip, every: int) -> float:
    priors = unmasked_priors(clip.thinned(every), preset("small", "guided").architecture.size)
    return fmean(
        structure(resize(prior, size_of(frame)), clip.masks[index].read())
        for index, frame, prior in priors
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.warping")
    parser.add_argument("data", type=Path, help="with a mask on every frame")
    parser.add_argument("--every", type=int, nargs="+", default=[10])
    parser.add_argument("--split", default="train")
    options = parser.parse_args()
    clips = gather_for_labels(options.data, options.split).train
    for every in options.every:
        scores = {clip.name: warped(clip, every) for clip in clips}
        print(f"--every {every}: S {fmean(scores.values()):.4f}")
        print(*(f"  {name} {x:.4f}" for name, x in scores.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
