"""This is the spec of the paper's labeler."""

from functools import partial

from ugpl.config.schema import Stage
from ugpl.models.initial import small_after_resnet
from ugpl.models.matching.task import MatchingTask
from ugpl.models.spec import FEATURES, MASK, PICTURE, Spec, Start, Step

PAIR = {"reference": PICTURE, "reference_mask": MASK, "frame": PICTURE}
ENCODED_PAIR = {"features": FEATURES, "reference_mask": MASK, "frame": PICTURE}
SMALL = Stage(batch=4, rate=0.007, steps=900, cosine=True, warmup=40)

SPEC = Spec(
    kind="matching",
    role="labeler",
    network="networks.matching.Labeler",
    built_from=("architecture", "method"),
    settings=(
        *("matching", "masked", "gate", "aux_weight", "weighted_bce", "still_steps"),
        *("uncertainty_threshold", "uncertainty_scaled", "uncertainty_weight"),
    ),
    task=MatchingTask,
    entries={
        "predict": PAIR,
        "encode_reference": {"reference": PICTURE},
        "label": ENCODED_PAIR,
        "uncertainty": ENCODED_PAIR | {"mask": MASK},
    },
    steps={
        "video": Step(
            "objectives.matching.video_loss", PAIR | {"mask": MASK}, ("loss", "aux", "main")
        ),
        "still": Step("objectives.matching.still_loss", {"still": PICTURE, "still_mask": MASK}),
    },
    schedules={
        "full": Stage(batch=8, rate=0.005, epochs=70, drops=(25, 50)),
        "full/released": Stage(batch=10, rate=0.005, epochs=70, drops=(35, 55)),
        "small": SMALL,
        "dino": SMALL,
        "tiny": Stage(batch=8, rate=0.03, steps=600, cosine=True, warmup=10),
    },
    starts=(
        Start("resnet", "", "encoder.trunk.resnet."),
        Start("stream", "trunk.", "encoder.trunk."),
    ),
    draw=partial(small_after_resnet, "labeler"),
)
