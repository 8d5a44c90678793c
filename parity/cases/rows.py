"""These are the kinds of row in `table.py`.

A subject is `<file>.<name>` in either mirror, where the file may be in networks/ or objectives/.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from ugpl.backends.protocol import OptimizerSpec
from ugpl.config.schema import Config, Schedule

LEVELS = ("layer", "module", "loss", "optimizer", "schedule", "prediction", "step", "full", "own")
MODES = ("eager", "compiled")
# A case's name seeds its inputs, and they set its limits. A renamed subject keeps its seed here.
SEEDS = {
    "objectives.stream": "steps.PretrainSteps",
    "objectives.matching": "steps.LabelerSteps",
    "objectives.guided": "steps.RefinerSteps",
    "objectives.two_stream": "steps.SaliencySteps",
    "matching.Labeler.predict": "backend.LabelPredictor",
    "guided.Refiner.predict": "backend.RefinePredictor",
    "two_stream.Generator.predict": "backend.SaliencyPredictor",
    "discriminator.Discriminator.predict": "backend.ConfidencePredictor",
    "export.Deployed:matching": "export.DeployedLabeler",
    "export.Deployed:guided": "export.DeployedRefiner",
    "export.Deployed:two_stream": "export.DeployedSaliency",
    "guided.UpBlock": "refiner.Ascent",
    "matching.": "labeler.",
    "guided.": "refiner.",
    "two_stream.": "saliency.",
}


@dataclass(frozen=True)
class Input:
    """`draws.draw_input` says what each kind holds. Only those in SMOOTH get a gradient."""

    kind: Literal["normal", "positive", "sparse", "flat", "mask", "picture", "mask8", "tokens"]
    shape: tuple[int, ...]
    scale: float = 1.0


SMOOTH = ("normal", "positive", "sparse", "flat")


@dataclass(frozen=True)
class Build:
    """This is a call that makes a network. An argument may be a `Build` itself."""

    subject: str
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Case:
    level: str
    subject: str
    variant: str
    # By default a slow case leaves out the mode that another case covers. --all-modes runs both.
    modes: tuple[str, ...] = field(default=MODES, kw_only=True)

    @property
    def name(self) -> str:
        return f"{self.subject}:{self.variant}" if self.variant else self.subject

    @property
    def seed(self) -> str:
        start = next((x for x in SEEDS if self.name.startswith(x)), "")
        return SEEDS.get(start, "") + self.name.removeprefix(start)


@dataclass(frozen=True)
class Function(Case):
    """It runs `subject(*inputs, *constants)`, with the first `packed` inputs in one tuple."""

    inputs: tuple[Input, ...]
    constants: tuple[Any, ...] = ()
    packed: int = 0


@dataclass(frozen=True)
class Module(Case):
    """It runs `subject(*arguments)(*inputs)`."""

    arguments: tuple[Any, ...]
    inputs: tuple[Input, ...]
    training: bool = False
    gradients: bool = True


@dataclass(frozen=True)
class Updates(Case):
    """It runs an optimiser that is handed its gradients, for as many steps as the schedule has."""

    optimizer: OptimizerSpec
    schedule: Schedule
    gradient: float = 1.0  # their scale
    resumed: bool = False  # from loaded state


@dataclass(frozen=True)
class Scaling(Case):
    """It runs the loss scaler, from two steps before its scale would grow."""

    scale: float
    extremes: tuple[float, ...]  # one value of each step's gradients


@dataclass(frozen=True)
class Prediction(Case):
    """It runs every predictor of a network, on uint8 pictures."""

    kind: str
    config: Config = field(repr=False)
    size: tuple[int, int]  # height, width


@dataclass(frozen=True)
class Steps(Case):
    """It takes training steps in a row, through `Trainer.step`."""

    stage: str
    config: Config = field(repr=False)
    steps: tuple[str, ...]  # their names in the spec
    size: tuple[int, int]
    batch: int = 4
