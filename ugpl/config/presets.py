"""A model sets the networks' sizes, and a recipe sets the equations and the labeler.

Each network's own schedules are in its spec, under ugpl/models/.
"""

from dataclasses import replace
from typing import NamedTuple

from ugpl.config.schema import Architecture, Method


class Model(NamedTuple):
    architecture: Architecture
    imagenet: str | None  # without ImageNet weights, the backbone starts from random ones
    recipe: str = "paper"  # unless another is named
    pretrain: str = "stream"
    saliency: str = "two_stream"
    trunk: str | None = None


class Recipe(NamedTuple):
    method: Method
    labeler: str = "matching"
    pseudo_share: float = 0.5


# These trunks set their own width and depth. Any other DINOv2 needs both as settings.
TRUNKS = {"facebook/dinov2-small": (384, 12), "facebook/dinov2-base": (768, 12)}

# fmt: off
SMALL = Architecture(size=224, bottleneck=False, depths=(2, 2, 2), dilations=(2, 2), stem=64,
                     width=64, detail=32, rates=(3, 6, 9), discriminator=16)
MODELS = {
    "full": Model(  # the paper's
        Architecture(size=448, bottleneck=True, depths=(3, 4, 6), dilations=(2, 1, 1), stem=64,
                     width=256, detail=48, rates=(6, 12, 18), discriminator=64),
        imagenet="timm/resnet50.tv_in1k"),
    "small": Model(  # the paper's networks, for CPUs. At this size its recipe scores less.
        SMALL, imagenet="timm/resnet18.tv_in1k", recipe="masks"),
    "tiny": Model(  # for the demo and tests
        Architecture(size=64, bottleneck=False, depths=(1, 1, 1), dilations=(2,), stem=8,
                     width=16, detail=8, rates=(1, 2, 3), discriminator=4),
        imagenet=None),
    "dino": Model(  # the most accurate, whose trained weights ship
        replace(SMALL, trunk_size=392, training_size=336, trunk_width=384, trunk_depth=12,
                head_width=192, head_depth=2),
        imagenet="timm/resnet18.tv_in1k", recipe="plain", pretrain="dino_stills", saliency="dino",
        trunk="facebook/dinov2-small"),
}
# fmt: on

RELEASED = Method(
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
)
PLAIN = Method(adversarial_weight=0.0, noise_suppression=False)
RECIPES = {
    "paper": Recipe(Method()),
    "released": Recipe(RELEASED),
    "guided": Recipe(Method(), labeler="guided"),
    "plain": Recipe(PLAIN, labeler="guided"),
    "masks": Recipe(PLAIN, pseudo_share=0.0),
}
