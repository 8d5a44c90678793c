"""Every parity case. After a change here, run `make recording`."""

from dataclasses import replace
from math import inf, nan
from typing import Any

from parity.rows import (
    MODES,
    Build,
    Case,
    Function,
    Input,
    Module,
    Prediction,
    Scaling,
    Steps,
    Updates,
)
from ugpl.backend import LARGEST_SCALE
from ugpl.config import RECIPES, Schedule, full, tiny

TINY, FULL = tiny("paper").architecture, full("paper").architecture
PAPER, RELEASED = RECIPES["paper"], RECIPES["released"]
EQUATIONS = {"paper": PAPER, "released": RELEASED}  # `guided` has the paper's
# Every switch of the ablations at once, but for `matching`, which would hide `masked`.
ABLATED = replace(
    PAPER,
    masked="nothing",
    aux_weight=0.0,
    uncertainty_weight=0.0,
    rgb_weight=0.0,
    noise_suppression=False,
    adversarial_weight=0.0,
)
UNMATCHED = replace(PAPER, matching=False)

# "Same" padding is right at odd sizes and wrong at even ones, so most cases have one of each.
MIXED, ODD = (38, 45), (37, 43)
SMALL = (29, 35)  # with more values, four images in `full` cannot all be kept clear of kinks


def features(channels: int, height: int = 10, width: int = 13, scale: float = 1.0) -> Input:
    return Input("normal", (4, channels, height, width), scale)


IMAGE, PICTURE = features(3, *MIXED), Input("picture", (4, 3, *MIXED))
MASK, MASK8 = Input("mask", (4, 1, *MIXED)), Input("mask8", (4, 1, *MIXED))
LOGITS, TARGET = features(1, 13, 17, scale=2), Input("mask", (4, 1, 13, 17))
POSITIVE, FLAT = Input("positive", LOGITS.shape), Input("flat", LOGITS.shape)
GATE, SCALAR = Input("positive", (4, 6, 1, 1)), Input("positive", ())
LARGE = (305, 336)  # ASPP's rate of 18 reaches another pixel
BIG_IMAGE, BIG_MASK = Input("normal", (1, 3, *LARGE)), Input("mask", (1, 1, *LARGE))
EAGER, COMPILED = ("eager",), ("compiled",)


def train_and_eval(
    level: str, subject: str, arguments: tuple[Any, ...], *inputs: Input, variant: str = ""
) -> list[Module]:
    # The steps and the predictions compile the whole networks, which takes seconds each.
    modes = EAGER if IMAGE in inputs else MODES
    return [
        Module(level, subject, variant + mode, arguments, inputs, mode == "train", modes=modes)
        for mode in ("train", "eval")
    ]


def both_recipes(subject: str, *inputs: Input, packed: int = 0, note: str = "") -> list[Function]:
    return [
        Function("loss", f"losses.{subject}", recipe + note, inputs, (method,), packed)
        for recipe, method in EQUATIONS.items()
    ]


LAYERS: list[Case] = [
    Module("layer", "layers.Convolution", "1x1-bias", (5, 7, 1, 1, 1, True), (features(5),)),
    Module("layer", "layers.Convolution", "3x3", (5, 7, 3), (features(5),)),
    Module("layer", "layers.Convolution", "3x3-stride", (5, 7, 3, 2), (features(5),)),
    Module("layer", "layers.Convolution", "3x3-dilated", (5, 7, 3, 1, 6), (features(5),)),
    Module("layer", "layers.Convolution", "7x7-stride", (3, 7, 7, 2), (IMAGE,)),
    *train_and_eval("layer", "layers.batch_norm", (5,), features(5)),
    # A variance near epsilon, and the four values that ASPP's pooled branch normalises.
    Module("layer", "layers.batch_norm", "faint", (5,), (features(5, scale=3e-3),), True),
    Module("layer", "layers.batch_norm", "pooled", (5,), (features(5, 1, 1),), True),
    Module("layer", "layers.MaxPool", "", (), (Input("positive", (4, 5, 10, 13)),)),
    Function("layer", "layers.resize", "aligned", (features(5, 3, 4), features(1)), (True,)),
    Function("layer", "layers.resize", "unaligned", (features(5, 3, 4), features(1)), (False,)),
    Function("layer", "layers.resize", "one-pixel", (features(5, 1, 1), features(1)), (True,)),
    Function("layer", "layers.global_mean", "", (features(5),)),
    Function("layer", "layers.leaky_relu", "", (Input("sparse", (4, 5, 10, 13)),)),
    Function("layer", "layers.unit_range", "", (MASK8,)),
    Function("layer", "layers.normalize", "", (PICTURE,)),
    Function("layer", "cfgmm.pixels", "", (features(5),)),
    Function("layer", "cfgmm.warp", "", tuple(Input("normal", (4, n, 6)) for n in (11, 11, 15))),
    Function(
        "layer",
        "cfgmm.warp",
        "pieces",
        tuple(Input("normal", (4, n, 6)) for n in (11, 11, 15)),
        (70,),
    ),
]

SMALL_MAP, SMALL_MASK = features(6, 3, 4), Input("mask", (4, 1, 21, 29))
MODULES: list[Case] = [
    *train_and_eval("module", "layers.Block", (5, 7, 3, 2), features(5)),
    *train_and_eval("module", "layers.Block", (5, 7, 1, 1, False), features(5), variant="skip-"),
    *train_and_eval("module", "layers.Head", (5, (7, 4)), features(5)),
    *train_and_eval("module", "resnet.shortcut", (5, 7, 2), features(5)),
    *train_and_eval("module", "resnet.BasicBlock", (5, 7, 2, 1), features(5)),
    *train_and_eval("module", "resnet.Bottleneck", (12, 12, 1, 2), features(12)),
    *train_and_eval("module", "resnet.residual_layer", (True, 5, 12, 2, (2, 1)), features(5)),
    *train_and_eval("module", "resnet.ResNet", (TINY,), IMAGE),
    *train_and_eval("module", "encoder.ASPP", (5, 6, FULL.rates), features(5, 20, 23)),
    *train_and_eval("module", "encoder.Trunk", (TINY,), IMAGE),
    *[
        Module("module", "cfgmm.CFGMM", recipe, (6, method), (SMALL_MAP, SMALL_MASK, SMALL_MAP))
        for recipe, method in (EQUATIONS | {"ablated": ABLATED}).items()
    ],
    *train_and_eval("module", "labeler.MatchingEncoder", (TINY,), IMAGE),
    *train_and_eval("module", "labeler.UADDM", (5, 6), features(5)),
    *train_and_eval("module", "labeler.Labeler", (TINY, PAPER), IMAGE, MASK, IMAGE),
    Module(
        "module",
        "labeler.Labeler",
        "unmatched",
        (TINY, UNMATCHED),
        (IMAGE, MASK, IMAGE),
        True,
        modes=EAGER,
    ),
    *train_and_eval("module", "refiner.GuidedResNet", (TINY,), IMAGE, MASK),
    *train_and_eval("module", "refiner.Ascent", (6, 5, 4), SMALL_MAP, features(5), MASK),
    *train_and_eval("module", "refiner.Refiner", (TINY,), IMAGE, MASK),
    *train_and_eval("module", "saliency.Stream", (TINY,), IMAGE),
    Module("module", "saliency.Recalibration", "", (5, 6), (features(6), GATE, GATE)),
    *train_and_eval("module", "saliency.CRM", (5, 6), features(5), features(5)),
    *train_and_eval("module", "saliency.Generator", (TINY,), IMAGE, IMAGE),
    Module("module", "discriminator.Discriminator", "", (TINY,), (features(1, 70, 99),)),
]

LOSSES: list[Case] = [
    Function("loss", "losses.image_sum", "", (POSITIVE,)),
    Function("loss", "losses.image_sum", "448", (Input("flat", (2, 1, 448, 448), 1.4),)),
    Function("loss", "losses.bce", "", (LOGITS, TARGET)),
    Function("loss", "losses.bce", "saturated", (features(1, 13, 17, scale=60), TARGET)),
    Function("loss", "losses.iou_loss", "", (LOGITS, TARGET, POSITIVE)),
    *both_recipes("uncertainty_weight", POSITIVE),
    *both_recipes("uncertainty_weight", FLAT, note="-flat"),
    *both_recipes("main_loss", LOGITS, TARGET, POSITIVE),
    *both_recipes("labeler_losses", LOGITS, LOGITS, TARGET),
    *both_recipes("discriminator_loss", LOGITS, LOGITS, TARGET),
    Function("loss", "losses.streams_bce", "", (LOGITS, LOGITS, LOGITS, TARGET), (PAPER,), 3),
    *both_recipes("labelled_loss", LOGITS, LOGITS, LOGITS, TARGET, packed=3),
    Function("loss", "losses.adversarial_loss", "", (LOGITS,)),
    *both_recipes("unlabelled_loss", LOGITS, LOGITS, LOGITS, TARGET, LOGITS, packed=3),
    *both_recipes("generator_loss", SCALAR, SCALAR, SCALAR),
    Function("loss", "losses.labeler_losses", "ablated", (LOGITS, LOGITS, TARGET), (ABLATED,)),
    Function(
        "loss", "losses.unlabelled_loss", "ablated", (*[LOGITS] * 3, TARGET, LOGITS), (ABLATED,), 3
    ),
]

STEADY = Schedule(batch=2, rate=0.1, steps=4)
DROPS = Schedule(batch=2, rate=0.1, epochs=3, drops=(1, 2))
COSINE = Schedule(batch=2, rate=0.1, steps=6, cosine=True, warmup=2)
OPTIMIZERS: list[Case] = [
    Updates("optimizer", "optimizers.SGD", "paper", PAPER, STEADY),
    Updates("optimizer", "optimizers.SGD", "released", RELEASED, STEADY),
    Updates("optimizer", "optimizers.SGD", "resumed", RELEASED, STEADY, resumed=True),
    # Gradients as small as the decay, and as Adam's epsilon, which would otherwise hide.
    Updates("optimizer", "optimizers.SGD", "faint", PAPER, STEADY, gradient=PAPER.weight_decay),
    Updates("optimizer", "optimizers.Adam", "faint", None, STEADY, gradient=1e-8),
    Updates("optimizer", "optimizers.Adam", "fresh", None, STEADY),
    Updates("optimizer", "optimizers.Adam", "resumed", None, STEADY, resumed=True),
    Scaling("optimizer", "scaler.Scaler", "growing", 1024, (1, 1, 1, inf, nan, -inf, 1)),
    Scaling("optimizer", "scaler.Scaler", "interrupted", 1024, (1, inf, 1, 1)),
    Scaling("optimizer", "scaler.Scaler", "largest", LARGEST_SCALE, (1, 1, 1)),
    Updates("schedule", "optimizers.SGD", "drops", PAPER, DROPS),
    Updates("schedule", "optimizers.SGD", "cosine", RELEASED, COSINE),
    Updates("schedule", "optimizers.Adam", "drops", None, DROPS),
    Updates("schedule", "optimizers.Adam", "cosine", None, COSINE),
]

GENERATOR = Build("saliency.Generator", (TINY,))
LABELER = Build("labeler.Labeler", (TINY, PAPER))
PREDICTIONS: list[Case] = [
    Prediction("prediction", "backend.LabelPredictor", "paper", "labeler", tiny("paper"), MIXED),
    Prediction(
        "prediction", "backend.LabelPredictor", "released", "labeler", tiny("released"), ODD
    ),
    Prediction("prediction", "backend.RefinePredictor", "", "labeler", tiny("guided"), ODD),
    Prediction("prediction", "backend.SaliencyPredictor", "", "saliency", tiny("paper"), ODD),
    Prediction(
        "prediction", "backend.ConfidencePredictor", "", "discriminator", tiny("paper"), ODD
    ),
    *[
        Module("prediction", f"export.{name}", "", (network,), inputs, gradients=False, modes=EAGER)
        for name, network, inputs in (
            ("DeployedSaliency", GENERATOR, (PICTURE, PICTURE)),
            ("DeployedLabeler", LABELER, (PICTURE, MASK8, PICTURE)),
            ("DeployedRefiner", Build("refiner.Refiner", (TINY,)), (PICTURE, MASK8)),
        )
    ],
]

# `released` takes still images at steps 0, 3, 6, ... of an epoch.
KINDS = {"paper": ("video",) * 4, "released": ("still", "video", "video", "still")}
STEPS: list[Case] = [
    Steps("step", subject, recipe, stage, tiny(recipe), kinds or KINDS[recipe], size)
    for subject, stage, kinds in (
        ("steps.PretrainSteps", "pretrain", ("still",) * 4),
        ("steps.LabelerSteps", "labeler", None),
        ("steps.SaliencySteps", "saliency", None),
    )
    for recipe, size in (("paper", MIXED), ("released", ODD))
]
STEPS += [Steps("step", "steps.RefinerSteps", "", "labeler", tiny("guided"), ("guided",) * 4, ODD)]

FULL_MODEL: list[Case] = [
    *[
        Module("full", subject, "full", arguments, inputs, gradients=False, modes=EAGER)
        for subject, arguments, inputs in (
            ("labeler.Labeler", (FULL, RELEASED), (BIG_IMAGE, BIG_MASK, BIG_IMAGE)),
            ("refiner.Refiner", (FULL,), (BIG_IMAGE, BIG_MASK)),
            ("saliency.Generator", (FULL,), (BIG_IMAGE, BIG_IMAGE)),
            ("discriminator.Discriminator", (FULL,), (BIG_MASK,)),
        )
    ],
    *[
        Steps("full", subject, "full", stage, full("paper"), ("video",), SMALL, modes=COMPILED)
        for subject, stage in (
            ("steps.LabelerSteps", "labeler"),
            ("steps.SaliencySteps", "saliency"),
        )
    ],
]

ROWS = [*LAYERS, *MODULES, *LOSSES, *OPTIMIZERS, *PREDICTIONS, *STEPS, *FULL_MODEL]
CASES = {case.name: case for case in ROWS}
