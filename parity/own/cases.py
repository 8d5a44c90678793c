"""These are the cases of a user's own model."""

from dataclasses import dataclass, field

from parity.cases.rows import MODES, Case
from parity.own.model import Model

# Each has its level and its modes. Compiling each normalisation alone would take minutes.
VARIANTS = {
    "norms": ("layer", MODES[:1]),
    "eval": ("own", MODES),
    "optimizer": ("optimizer", MODES),
    "training": ("own", MODES),
}


@dataclass(frozen=True)
class Own(Case):
    model: Model = field(repr=False)


def own_case(model: Model, variant: str) -> Own:
    return Own(VARIANTS[variant][0], model.checkpoint.kind, variant, model)
