"""These are the rows of the paper's Tables 3 to 6, as settings over a recipe's."""

from typing import NamedTuple

from ugpl.config.schema import Settings


class Row(NamedTuple):
    labels: str  # which of LABELERS makes its pseudo labels, or picks its masks
    saliency: Settings | None  # without any, the labels themselves are scored
    paper: tuple[float, float, float]  # S, max F and MAE on DAVIS-2016


ONE_HEAD = {"method.aux_weight": 0.0, "method.uncertainty_weight": 0.0}
# The paper's 30% of the masks, for L, is here a third.
LABELERS: dict[str, Settings] = {
    "1": ONE_HEAD | {"method.matching": False},
    "2": ONE_HEAD | {"method.masked": "nothing"},
    "3": ONE_HEAD,
    "4": {},
    "fifth": {"every": 5},
    "S": {"every": 20, "sparse_every": 2},
    "M": {"every": 10, "sparse_every": 1},
    "L": {"every": 3, "sparse_every": 1},
}

UNWEIGHTED = {"method.noise_suppression": False}
NO_GAN = UNWEIGHTED | {"method.adversarial_weight": 0.0}
MASKS_ALONE = NO_GAN | {"pseudo_share": 0.0}
NO_RGB, NO_FLOW = {"method.rgb_weight": 0.0}, {"method.flow_weight": 0.0}


def _shares(masks: str, *figures: tuple[float, float, float]) -> dict[str, Row]:
    shares = {0: MASKS_ALONE} | {x: {"pseudo_share": x / 100} for x in (20, 50, 100)}
    return {
        f"{masks}-{percent}": Row(masks, settings, paper)
        for (percent, settings), paper in zip(shares.items(), figures, strict=True)
    }


# fmt: off
TABLES: dict[str, dict[str, Row]] = {
    "3": {
        "1": Row("1", None, (0.937, 0.927, 0.016)),
        "2": Row("2", None, (0.943, 0.931, 0.015)),
        "3": Row("3", None, (0.952, 0.942, 0.012)),
        "4": Row("4", None, (0.958, 0.951, 0.007)),
    },
    "4": {
        "1": Row("1", NO_GAN, (0.900, 0.887, 0.031)),
        "2": Row("2", NO_GAN, (0.902, 0.887, 0.030)),
        "3": Row("3", NO_GAN, (0.907, 0.892, 0.028)),
        "4": Row("4", NO_GAN, (0.909, 0.888, 0.024)),
        "5": Row("4", UNWEIGHTED, (0.910, 0.894, 0.019)),
        "6": Row("4", {}, (0.914, 0.900, 0.019)),
    },
    "5": {
        "F": Row("fifth", MASKS_ALONE | NO_RGB | NO_FLOW, (0.867, 0.834, 0.043)),
        "RF": Row("fifth", MASKS_ALONE | NO_FLOW, (0.874, 0.843, 0.039)),
        "OF": Row("fifth", MASKS_ALONE | NO_RGB, (0.882, 0.867, 0.036)),
        "ROF": Row("fifth", MASKS_ALONE, (0.889, 0.864, 0.033)),
    },
    "6": {
        **_shares("S", (0.873, 0.847, 0.040), (0.899, 0.880, 0.022),
                       (0.911, 0.895, 0.019), (0.911, 0.901, 0.018)),
        **_shares("M", (0.880, 0.851, 0.034), (0.902, 0.882, 0.023),
                       (0.914, 0.900, 0.019), (0.910, 0.895, 0.020)),
        **_shares("L", (0.894, 0.867, 0.032), (0.903, 0.878, 0.023),
                       (0.915, 0.901, 0.018), (0.918, 0.905, 0.018)),
    },
}
# fmt: on
# The two rows that a run with the defaults is held against, to see what the method adds.
TABLES["gains"] = {"M-0": TABLES["6"]["M-0"]._replace(labels="4"), "5": TABLES["4"]["5"]}
