"""The settings that decide a run's result. Each field is also an option and a config file's key."""

from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Literal, Protocol, get_type_hints

STAGES = ("pretrain", "labeler", "labels", "saliency")
TRAINED_STAGES = ("pretrain", "labeler", "saliency")  # each is a field of `Config`
# These fields of a `Config` hold lists of paths, and the others in PATHS hold one.
PATH_LISTS = ("data", "sparse", "val", "init")
PATHS = (*PATH_LISTS, "stills", "flow", "labels")
PRETRAINED = ("imagenet", "trunk")  # each is a Hugging Face name or a local file
PATCH = 14  # pixels along the side of one of DINOv2's tokens

Settings = dict[str, Any]  # under dotted keys, such as `labeler.steps`


@dataclass(frozen=True)
class Architecture:
    """These are the sizes of the networks."""

    size: int  # frames are resized to size x size
    bottleneck: bool  # ResNet-50's three-layer blocks, or ResNet-18's two-layer ones
    depths: tuple[int, int, int]  # blocks in ResNet's first three layers
    dilations: tuple[int, ...]  # one for each block in its fourth
    stem: int  # channels of ResNet's first convolution
    width: int  # channels of ASPP, CFGMM and the heads
    detail: int  # channels of the skips
    rates: tuple[int, int, int]  # ASPP's dilations
    discriminator: int  # channels of the discriminator's first convolution
    # These are for `dino`, whose labeler alone has the sizes above. Other models leave them at 0.
    trunk_size: int = 0  # DINOv2 sees each view at this side, which is a multiple of PATCH
    training_size: int = 0  # the same in training, where less saves time and disk
    trunk_width: int = 0
    trunk_depth: int = 0
    head_width: int = 0  # channels of the head's transformer, a multiple of 64
    head_depth: int = 0

    @property
    def in_training(self) -> "Architecture":
        return replace(self, trunk_size=self.training_size)

    @property
    def grid(self) -> int:
        """Return the number of tokens along a side."""
        return self.trunk_size // PATCH

    @property
    def trunk_heads(self) -> int:
        return max(self.trunk_width // 64, 1)

    @property
    def trunk_taps(self) -> tuple[int, ...]:
        """Return the blocks whose tokens the head reads, which end each third of the trunk."""
        return tuple(third * self.trunk_depth // 3 - 1 for third in (1, 2, 3))

    @property
    def channels(self) -> tuple[int, ...]:
        """Return the output channels of ResNet's four layers."""
        first = self.stem * (4 if self.bottleneck else 1)
        return first, 2 * first, 4 * first, 8 * first


@dataclass(frozen=True)
class Method:
    """These are the equations' choices and constants. The defaults are the paper's."""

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
    weight_decay: float = 5e-4  # of each stage that has none of its own
    flip_motion: bool = True  # a flipped frame shows the flipped motion, not the mirrored picture
    still_steps: bool = False  # steps 0, 3, 6, ... of each epoch train on still images
    still_weight: float = 0.8  # of the saliency network's still steps
    # `dino` can also weigh a pseudo label by how decided it is, or by how far the network agrees.
    label_weight: Literal["none", "doubt", "agreement"] = "none"
    glance_every: int = 3  # `dino` sees each Nth frame whole, and every frame from close by


@dataclass(frozen=True)
class Schedule:
    """A schedule sets a stage's batch, length and learning rate."""

    batch: int
    rate: float
    epochs: int | None = None
    steps: int | None = None  # replaces `epochs`
    drops: tuple[int, ...] = ()  # epochs at which the rate falls to a tenth
    cosine: bool = False  # the rate follows half a cosine to zero
    warmup: int = 0  # steps of linear rise
    full_at: int | None = None  # with fewer frames than this, `steps` falls by the square root


@dataclass(frozen=True)
class Stage(Schedule):
    """A stage trains one kind of network, with one optimiser, on a schedule."""

    kind: str = ""  # the network's folder in ugpl/models/
    optimizer: Literal["sgd", "adam"] = "sgd"  # `rate` is this optimiser's
    weight_decay: float | None = None  # replaces `method.weight_decay`


class NetworkSettings(Protocol):
    """A network is built from these. A `Config` has them, and so does a `Checkpoint`."""

    @property
    def architecture(self) -> Architecture: ...

    @property
    def method(self) -> Method: ...


@dataclass(frozen=True)
class Config:
    """This describes a whole run. `config.yaml` holds these fields, and `--config` reads them."""

    model: str
    recipe: str
    architecture: Architecture
    method: Method
    pretrain: Stage
    labeler: Stage
    saliency: Stage
    discriminator_rate: float = 3e-5
    imagenet: str | None = None  # a Hugging Face name or a local file
    trunk: str | None = None  # DINOv2's weights, named in the same way
    cache_limit: float = 64.0  # GB that the trunk's features may take on disk
    # The precision of convolutions and activations is by default the one that suits the chip.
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


def _types(section: Any = Config, prefix: str = "") -> dict[str, Any]:
    """Return the type of every setting, under its dotted key."""
    types: dict[str, Any] = {}
    for name, hint in get_type_hints(section).items():
        types |= _types(hint, f"{name}.") if is_dataclass(hint) else {prefix + name: hint}
    return types


TYPES = _types()
