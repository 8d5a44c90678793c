"""This table lists every parity case. After a change here, run `make recording`."""

from dataclasses import replace
from math import inf, nan
from typing import Any

from parity.cases.rows import (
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
from ugpl.backends.constants import LARGEST_SCALE
from ugpl.backends.protocol import OptimizerSpec
from ugpl.backends.trainer import optimizer_spec
from ugpl.config.presets import RECIPES
from ugpl.config.schema import Schedule
from ugpl.models.registry import preset

TINY, FULL = preset("tiny", "paper").architecture, preset("full", "paper").architecture
PAPER, RELEASED = RECIPES["paper"].method, RECIPES["released"].method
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
DINO = preset("dino").architecture
# Two heads in each transformer, so that a mistake in splitting them shows.
LITTLE = replace(
    DINO,
    trunk_size=42,
    training_size=42,
    trunk_width=128,
    trunk_depth=3,
    head_width=128,
    discriminator=4,
)
PLAIN = RECIPES["plain"].method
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
VIEW, MOVING = Input("picture", (4, 3, 42, 42)), Input("picture", (4, 6, 12, 12))
TOKENS, CELLS = Input("normal", (4, 9, 12)), Input("mask", (4, 1, 14, 21))
KEYS, SEEN = Input("tokens", TOKENS.shape), Input("mask8", (4, 1, 42, 42))
ENCODED = Input("tokens", (4, 9, 384))
EAGER, COMPILED = ("eager",), ("compiled",)


def train_and_eval(
    level: str, subject: str, arguments: tuple[Any, ...], *inputs: Input, variant: str = ""
) -> list[Module]:
    # The steps and the predictions compile the whole networks, which takes seconds each.
    modes = EAGER if {IMAGE, VIEW} & {*inputs} else MODES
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
    Function("layer", "tracker.squashed", "", (features(5, scale=3),)),
    Function("layer", "layers.pooled", "", (features(1, 6, 9),), (3,)),
    Function(
        "layer",
        "tracker.evidence",
        "",
        (KEYS, replace(KEYS, shape=(4, 14, 12)), Input("positive", (4, 1, 14))),
    ),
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
    Module("layer", "layers.Linear", "", (12, 7), (TOKENS,)),
    Module("layer", "dinov2.layer_norm", "", (12,), (TOKENS,)),
    Module("layer", "dinov2.layer_norm", "faint", (12,), (replace(TOKENS, scale=1e-3),)),
    Function("layer", "dinov2.gelu", "", (TOKENS,)),
    Function("layer", "dinov2.attend", "", (TOKENS,), (2,)),
    Function("layer", "dinov2.patches", "", (features(3, 28, 42),)),
    Function("layer", "dino.unfolded", "", (Input("normal", (4, 6, 12)), features(1, 4, 6))),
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
    *train_and_eval("module", "matching.MatchingEncoder", (TINY,), IMAGE),
    *train_and_eval("module", "matching.UADDM", (5, 6), features(5)),
    *train_and_eval("module", "matching.Labeler", (TINY, PAPER), IMAGE, MASK, IMAGE),
    Module(
        "module",
        "matching.Labeler",
        "unmatched",
        (TINY, UNMATCHED),
        (IMAGE, MASK, IMAGE),
        True,
        modes=EAGER,
    ),
    *train_and_eval("module", "guided.GuidedResNet", (TINY,), IMAGE, MASK),
    *train_and_eval("module", "guided.UpBlock", (6, 5, 4), SMALL_MAP, features(5), MASK),
    *train_and_eval("module", "guided.Refiner", (TINY,), IMAGE, MASK),
    *train_and_eval("module", "two_stream.Stream", (TINY,), IMAGE),
    Module("module", "two_stream.Recalibration", "", (5, 6), (features(6), GATE, GATE)),
    *train_and_eval("module", "two_stream.CRM", (5, 6), features(5), features(5)),
    *train_and_eval("module", "two_stream.Generator", (TINY,), IMAGE, IMAGE),
    Module("module", "discriminator.Discriminator", "", (TINY,), (features(1, 70, 99),)),
    Module("module", "dinov2.TransformerBlock", "", (12, 2, 20), (TOKENS,)),
    Module("module", "dinov2.DinoV2", "", (LITTLE,), (VIEW,), modes=EAGER),
    *train_and_eval("module", "dino.Decoder", (3,), features(15, 6, 7), IMAGE),
    *train_and_eval(
        "module", "dino.DinoHead", (LITTLE,), Input("normal", (4, 9, 384)), VIEW, MOVING
    ),
    Module("module", "dino.DinoSaliency", "", (LITTLE,), (VIEW, MOVING), modes=EAGER),
    *train_and_eval(
        "module", "tracker.TrackerHead", (LITTLE,), ENCODED, VIEW, SEEN, *[ENCODED, SEEN] * 3
    ),
    Module(
        "module",
        "tracker.Tracker",
        "",
        (LITTLE,),
        (VIEW, SEEN, VIEW, SEEN),
        gradients=False,
        modes=EAGER,
    ),
]

LOSSES: list[Case] = [
    Function("loss", "losses.image_sum", "", (POSITIVE,)),
    Function("loss", "losses.image_sum", "448", (Input("flat", (2, 1, 448, 448), 1.4),)),
    Function("loss", "losses.bce", "", (LOGITS, TARGET)),
    Function("loss", "losses.bce", "saturated", (features(1, 13, 17, scale=60), TARGET)),
    Function("loss", "losses.overlap", "", (LOGITS, TARGET, POSITIVE)),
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
    Function("loss", "objectives.dino.edge_weight", "", (CELLS,)),
    Function(
        "loss",
        "objectives.dino.map_loss",
        "",
        (features(1, 14, 21), CELLS, replace(CELLS, kind="positive")),
    ),
    *[
        Function("loss", "objectives.dino.label_weight", x.label_weight, (LOGITS, TARGET), (x,))
        for x in (replace(PLAIN, label_weight="doubt"), replace(PLAIN, label_weight="agreement"))
    ],
]

STEADY = Schedule(batch=2, rate=0.1, steps=4)
DROPS = Schedule(batch=2, rate=0.1, epochs=3, drops=(1, 2))
COSINE = Schedule(batch=2, rate=0.1, steps=6, cosine=True, warmup=2)
SGD, NESTEROV = (optimizer_spec(preset("tiny", x), "labeler") for x in EQUATIONS)
ADAM = OptimizerSpec("adam")
OPTIMIZERS: list[Case] = [
    Updates("optimizer", "optimizers.SGD", "paper", SGD, STEADY),
    Updates("optimizer", "optimizers.SGD", "released", NESTEROV, STEADY),
    Updates("optimizer", "optimizers.SGD", "resumed", NESTEROV, STEADY, resumed=True),
    # Gradients as small as the decay, and as Adam's epsilon, which would otherwise hide.
    Updates("optimizer", "optimizers.SGD", "faint", SGD, STEADY, gradient=PAPER.weight_decay),
    Updates("optimizer", "optimizers.Adam", "faint", ADAM, STEADY, gradient=1e-8),
    Updates("optimizer", "optimizers.Adam", "fresh", ADAM, STEADY),
    Updates("optimizer", "optimizers.Adam", "resumed", ADAM, STEADY, resumed=True),
    Updates("optimizer", "optimizers.Adam", "decayed", replace(ADAM, weight_decay=2.0), STEADY),
    Scaling("optimizer", "scaler.Scaler", "growing", 1024, (1, 1, 1, inf, nan, -inf, 1)),
    Scaling("optimizer", "scaler.Scaler", "interrupted", 1024, (1, inf, 1, 1)),
    Scaling("optimizer", "scaler.Scaler", "largest", LARGEST_SCALE, (1, 1, 1)),
    Updates("schedule", "optimizers.SGD", "drops", SGD, DROPS),
    Updates("schedule", "optimizers.SGD", "cosine", NESTEROV, COSINE),
    Updates("schedule", "optimizers.Adam", "drops", ADAM, DROPS),
    Updates("schedule", "optimizers.Adam", "cosine", ADAM, COSINE),
]

LITTLE_DINO = replace(preset("dino"), architecture=LITTLE)
LITTLE_TRACKER = replace(preset("dino", labeler="tracker"), architecture=LITTLE)
PREDICTIONS: list[Case] = [
    Prediction("prediction", "tracker.Tracker.predict", "", "tracker", LITTLE_TRACKER, (42, 42)),
    Prediction("prediction", "dino.DinoSaliency.predict", "", "dino", LITTLE_DINO, (42, 42)),
    *[
        Prediction("prediction", f"{network}.predict", variant, kind, preset("tiny", recipe), size)
        for network, variant, kind, recipe, size in (
            ("matching.Labeler", "paper", "matching", "paper", MIXED),
            ("matching.Labeler", "released", "matching", "released", ODD),
            ("guided.Refiner", "", "guided", "guided", ODD),
            ("two_stream.Generator", "", "two_stream", "paper", ODD),
            ("discriminator.Discriminator", "", "discriminator", "paper", ODD),
        )
    ],
    *[
        Module("prediction", "export.Deployed", name, (x,), inputs, gradients=False, modes=EAGER)
        for name, x, inputs in (
            ("two_stream", Build("two_stream.Generator", (TINY,)), (PICTURE, PICTURE)),
            ("matching", Build("matching.Labeler", (TINY, PAPER)), (PICTURE, MASK8, PICTURE)),
            ("guided", Build("guided.Refiner", (TINY,)), (PICTURE, MASK8)),
        )
    ],
]

# `released` takes still images at steps 0, 3, 6, ... of an epoch.
KINDS = {"paper": ("video",) * 4, "released": ("still", "video", "video", "still")}
STEPS: list[Case] = [
    Steps("step", subject, recipe, stage, preset("tiny", recipe), kinds or KINDS[recipe], size)
    for subject, stage, kinds in (
        ("objectives.stream", "pretrain", ("still",) * 4),
        ("objectives.matching", "labeler", None),
        ("objectives.two_stream", "saliency", None),
    )
    for recipe, size in (("paper", MIXED), ("released", ODD))
]
STEPS += [
    Steps(
        "step",
        "objectives.tracker",
        "",
        "labeler",
        LITTLE_TRACKER,
        ("crop",) * 2,
        (42, 42),
        batch=2,
    ),
    Steps("step", "objectives.guided", "", "labeler", preset("tiny", "guided"), ("crop",) * 4, ODD),
    *[
        Steps("step", "objectives.dino", variant, stage, config, (kind,) * 2, (42, 42), batch=2)
        for variant, stage, config, kind in (
            ("stills", "pretrain", LITTLE_DINO, "still"),
            ("plain", "saliency", LITTLE_DINO, "video"),
            ("paper", "saliency", replace(LITTLE_DINO, method=PAPER), "video"),
        )
    ],
]

FULL_MODEL: list[Case] = [
    *[
        Module("full", subject, "full", arguments, inputs, gradients=False, modes=EAGER)
        for subject, arguments, inputs in (
            ("matching.Labeler", (FULL, RELEASED), (BIG_IMAGE, BIG_MASK, BIG_IMAGE)),
            ("guided.Refiner", (FULL,), (BIG_IMAGE, BIG_MASK)),
            ("two_stream.Generator", (FULL,), (BIG_IMAGE, BIG_IMAGE)),
            ("discriminator.Discriminator", (FULL,), (BIG_MASK,)),
            (
                "dino.DinoSaliency",
                (DINO,),
                (Input("picture", (1, 3, 392, 392)), Input("picture", (1, 6, 112, 112))),
            ),
        )
    ],
    *[
        Steps(
            "full",
            subject,
            "full",
            stage,
            preset("full", "paper"),
            ("video",),
            SMALL,
            modes=COMPILED,
        )
        for subject, stage in (
            ("objectives.matching", "labeler"),
            ("objectives.two_stream", "saliency"),
        )
    ],
]

ROWS = [*LAYERS, *MODULES, *LOSSES, *OPTIMIZERS, *PREDICTIONS, *STEPS, *FULL_MODEL]
CASES = {case.name: case for case in ROWS}
