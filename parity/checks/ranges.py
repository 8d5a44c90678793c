"""Each layer's range says whether float16 can hold its values."""

from typing import NamedTuple

import numpy as np

LARGEST, SMALLEST = float(np.finfo(np.float16).max), float(np.finfo(np.float16).smallest_normal)
HEADROOM = 4  # for frames other than the few that were measured
MOST_LOST = 0.01  # twenty times the rounding of float16


class Range(NamedTuple):
    peak: float
    lost: float  # the relative L2 error, if values below SMALLEST become zero

    @staticmethod
    def of(values: np.ndarray) -> "Range":
        sizes = np.abs(values).ravel()
        small, norm = sizes[sizes < SMALLEST], np.linalg.norm(sizes)
        return Range(float(sizes.max()), float(np.linalg.norm(small) / norm) if norm else 0.0)

    @property
    def danger(self) -> str:
        if not self.peak * HEADROOM <= LARGEST:
            return "is near overflow" if self.peak <= LARGEST else "would overflow"
        return "would vanish" * (self.lost > MOST_LOST)


Ranges = dict[str, Range]  # by layer, in execution order


def widest(*each: Ranges) -> Ranges:
    layers = dict.fromkeys(layer for ranges in each for layer in ranges)
    return {k: Range(*map(max, zip(*(x[k] for x in each if k in x), strict=True))) for k in layers}


def dangers(ranges: Ranges) -> list[str]:
    return [f"{k} {x.danger} (peak {x.peak:.3g})" for k, x in ranges.items() if x.danger]


def verdict_on(ranges: Ranges) -> list[str]:
    if found := dangers(ranges):
        return [f"float16 is not safe for this model, in {len(found)} places:", *found]
    layer = max(ranges, key=lambda x: ranges[x].peak)
    return [
        f"float16 is safe for this model: none of {len(ranges)} ranges overflows or vanishes. "
        f"The largest value is {ranges[layer].peak:.3g} of {LARGEST:,.0f}, in {layer}."
    ]
