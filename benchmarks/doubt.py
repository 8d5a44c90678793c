"""This measures how much of the labels' error in S lies in the most doubtful tenth of the frames.

python -m benchmarks.doubt DATA LABELS [--every 10] [--split train]
"""

import argparse
from pathlib import Path

import numpy as np

from ugpl.evaluation.measures import structure
from ugpl.reports.doubt import Doubt, ranked
from ugpl.system.threads import prefetch
from ugpl.training.run_data import gather_for_labels


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.doubt")
    parser.add_argument("data", type=Path, help="with a mask on every frame")
    parser.add_argument("labels", type=Path, help="from `ugpl label DATA --every N`")
    parser.add_argument("--every", type=int, default=10)
    parser.add_argument("--split", default="train")
    options = parser.parse_args()
    clips = {clip.name: clip for clip in gather_for_labels(options.data, options.split).train}

    def error(doubt: Doubt) -> float:
        clip = clips[doubt.clip.name]
        label = clip.read_map(options.labels, doubt.position)
        return 1 - structure(label, clip.masks[doubt.position].read())

    doubts = ranked([clip.thinned(options.every) for clip in clips.values()], options.labels)
    errors, tenth = np.array(list(prefetch(error, doubts))), round(len(doubts) / 10)
    found, best = (x[:tenth].sum() / x.sum() for x in (errors, np.sort(errors)[::-1]))
    print(
        f"{tenth} frames hold {found:.1%} of the error. Ranked by the truth, they hold {best:.1%}."
    )


if __name__ == "__main__":
    main()
