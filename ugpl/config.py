"""All that decides a run's result, and the named models and recipes."""

from dataclasses import dataclass, field, replace
from typing import Literal

STAGES = ("pretrain", "labeler", "labels", "saliency")
# The fields of a `Config` that hold paths: lists of them, then single ones.
PLACE_LISTS = ("data", "sparse", "val", "init")
PLACES = (*PLACE_LISTS, "stills", "flow", "labels")


@dataclass(frozen=True)
class Architecture:
    """The sizes of the networks."""

    size: int  # frames are resized to size x size
    bottleneck: bool  # ResNet-50's three-layer blocks, or ResNet-18's two-layer ones
    depths: tuple[int, int, int]  # blocks in ResNet's first three layers
    dilations: tuple[int, ...]  # one for each block in its fourth
    stem: int  # channels of ResNet's first convolution
    width: int  # channels of ASPP, CFGMM and the heads
    detail: int  # channels of the skips
    rates: tuple[int, int, int]  # ASPP's dilations
    discriminator: int  # channels of the discriminator's first convolution

    @property
    def channels(self) -> tuple[int, ...]:
        """The output channels of ResNet's four layers."""
        first = self.stem * (4 if self.bottleneck else 1)
        return first, 2 * first, 4 * first, 8 * first


@dataclass(frozen=True)
class Method:
    """The equations' choices and constants. The defaults are the paper's."""

    matching: bool = True  # without it the labeler ignores its reference, and CFGMM gives zeros
    masked: Literal["keys", "values", "nothing"] = "keys"  # by the reference mask: Eqs. 1, 3
    gate: bool = False  # a learned gate on the warped feature: Eq. 4
    aux_weight: float = 1.0  # of Eq. 5 in the labeler's loss
    uncertainty_threshold: float = 0.3  # Eq. 6
    uncertainty_scaled: bool = False  # min-max scale each image's loss before the threshold
    uncertainty_weight: float = 5.0  # Eq. 6's alpha
    weighted_bce: bool = True  # Eq. 7
    prediction_target: Literal["zeros", "mask"] = "zeros"  # Eq. 10
    discriminator_weight: float = 1.0  # Eq. 10
    rgb_weight: float = 1.0  # of the RGB stream's term in Eq. 11
    flow_weight: float = 0.2  # Eq. 11's delta
    noise_suppression: bool = True  # Eq. 13 weighs each pixel by the discriminator's confidence
    adversarial_weight: float = 1.0  # Eq. 14
    momentum: float = 0.9
    nesterov: bool = False
    weight_decay: float = 5e-4
    flip_motion: bool = True  # a flipped frame shows the flipped motion, not the mirrored picture
    still_steps: bool = False  # steps 0, 3, 6, ... of each epoch train on still images
    still_weight: float = 0.8  # of the saliency network's still steps
    guided: bool = False  # the labeler refines masks that flow has carried, and has no CFGMM


@dataclass(frozen=True)
class Schedule:
    """One stage's batch, length and learning rate."""

    batch: int
    rate: float
    epochs: int | None = None
    steps: int | None = None  # replaces `epochs`
    drops: tuple[int, ...] = ()  # epochs at which the rate falls to a tenth
    cosine: bool = False  # the rate follows half a cosine to zero
    warmup: int = 0  # steps of linear rise
    full_at: int | None = None  # with fewer frames than this, `steps` falls by the square root


@dataclass(frozen=True)
class Config:
    """A run. `config.yaml` holds these fields, and `--config` reads them."""

    model: str
    recipe: str
    architecture: Architecture
    method: Method
    pretrain: Schedule
    labeler: Schedule
    saliency: Schedule
    discriminator_rate: float = 3e-5
    imagenet: str | None = None  # a Hugging Face name or a local file
    # Of convolutions and activations. By default it is the one that suits the chip: see chips.py.
    precision: Literal["fp32", "tf32", "fp16", "bf16"] | None = None
    seed: int = 0
    every: int = 1
    sparse_every: int = 1  # as `every`, for the sparse data
    pseudo_share: float = 0.5  # of the frames without a mask, that the saliency network trains on
    data: list[str] = field(default_factory=list)
    sparse: list[str] = field(default_factory=list)  # more data, whose masks `every` leaves alone
    val: list[str] = field(default_factory=list)
    stills: str | None = None
    flow: str | None = None  # another tool's, in <sequence>/<frame>.flo or pictures
    labels: str | None = None  # another tool's pseudo labels, in place of the labeler's
    init: list[str] = field(default_factory=list)  # checkpoints that their stages start from


RECIPES = {
    "paper": Method(),
    "released": Method(
        masked="values",
        gate=True,
        uncertainty_threshold=0.03,
        uncertainty_scaled=True,
        weighted_bce=False,
        prediction_target="mask",
        discriminator_weight=0.5,
        adversarial_weight=0.1,
        nesterov=True,
        flip_motion=False,
        still_steps=True,
    ),
    "guided": Method(guided=True),
}


def _refining(steps: int) -> Schedule:
    return Schedule(batch=8, rate=3e-4, steps=steps, cosine=True, warmup=30, full_at=200)


def full(recipe: str) -> Config:
    """The paper's model. Neither source gives pre-training's length or batch: those are ours."""
    labeler = Schedule(batch=8, rate=0.005, epochs=70, drops=(25, 50))
    others = {"released": replace(labeler, batch=10, drops=(35, 55)), "guided": _refining(8000)}
    return Config(
        model="full",
        recipe=recipe,
        architecture=Architecture(448, True, (3, 4, 6), (2, 1, 1), 64, 256, 48, (6, 12, 18), 64),
        method=RECIPES[recipe],
        pretrain=Schedule(batch=8, rate=0.01, epochs=60, drops=(30,)),
        labeler=others.get(recipe, labeler),
        saliency=Schedule(batch=6, rate=0.015, epochs=50, drops=(20, 40)),
        imagenet="timm/resnet50.tv_in1k",
    )


def small(recipe: str) -> Config:
    """For CPUs. Its schedule counts steps, so its time hardly depends on the amount of data."""
    labeler = Schedule(batch=4, rate=0.007, steps=900, cosine=True, warmup=40)
    return Config(
        model="small",
        recipe=recipe,
        architecture=Architecture(224, False, (2, 2, 2), (2, 2), 64, 64, 32, (3, 6, 9), 16),
        method=RECIPES[recipe],
        pretrain=Schedule(batch=8, rate=0.02, steps=200, cosine=True, warmup=20),
        labeler=_refining(4000) if recipe == "guided" else labeler,
        saliency=Schedule(batch=4, rate=0.04, steps=400, cosine=True, warmup=40),
        imagenet="timm/resnet18.tv_in1k",
    )


def tiny(recipe: str) -> Config:
    """For the demo and tests. It starts from random weights."""
    labeler = Schedule(batch=8, rate=0.03, steps=600, cosine=True, warmup=10)
    return Config(
        model="tiny",
        recipe=recipe,
        architecture=Architecture(64, False, (1, 1, 1), (2,), 8, 16, 8, (1, 2, 3), 4),
        method=RECIPES[recipe],
        pretrain=Schedule(batch=8, rate=0.05, steps=150, cosine=True, warmup=10),
        labeler=_refining(600) if recipe == "guided" else labeler,
        saliency=Schedule(batch=6, rate=0.03, steps=400, cosine=True, warmup=10),
    )


MODELS = {"full": full, "small": small, "tiny": tiny}
