"""This is the spec of the paper's saliency network."""

from ugpl.config.schema import Stage
from ugpl.models.discriminator.spec import SPEC as DISCRIMINATOR
from ugpl.models.spec import FLOW, MASK, PICTURE, Spec, Start, Step
from ugpl.models.two_stream.task import TwoStreamTask

INPUTS = {"frame": PICTURE, "flow": FLOW}
VIDEO = Step(
    "objectives.two_stream.video_loss",
    INPUTS | {"mask": MASK, "unlabelled": PICTURE, "unlabelled_flow": FLOW, "label": MASK},
    losses=("loss", "labelled", "adversarial", "unlabelled"),
    adversary_loss="objectives.two_stream.adversary_loss",
)
STILL = Step(
    "objectives.two_stream.still_loss",
    {"still": PICTURE, "still_mask": MASK, "second_still": PICTURE, "second_still_mask": MASK},
)

SPEC = Spec(
    kind="two_stream",
    role="saliency",
    network="networks.two_stream.Generator",
    settings=(
        *("prediction_target", "discriminator_weight", "adversarial_weight", "noise_suppression"),
        *("rgb_weight", "flow_weight", "flip_motion", "still_steps", "still_weight"),
    ),
    task=TwoStreamTask,
    entries={"predict": INPUTS},
    steps={"video": VIDEO, "still": STILL},
    schedules={
        "full": Stage(batch=6, rate=0.015, epochs=50, drops=(20, 40)),
        "small": Stage(batch=4, rate=0.04, steps=400, cosine=True, warmup=40),
        "tiny": Stage(batch=6, rate=0.03, steps=400, cosine=True, warmup=10),
    },
    adversary=DISCRIMINATOR,
    starts=(
        Start("resnet", "", "rgb.trunk.resnet."),
        Start("resnet", "", "flow.trunk.resnet."),
        Start("stream", "", "rgb."),
    ),
    # CRM's gates and the logit cost little, and their errors would scale whole maps.
    stays_float=r"/logit/|/crm/(?!(.*/)?reduce/)",
)
