"""A model has three cases: eval mode at its real size, its optimisers, and a few training steps."""

from dataclasses import dataclass, field

from parity.cases.rows import Case
from parity.own.model import Model

VARIANTS = ("eval", "optimizer", "training")


@dataclass(frozen=True)
class Own(Case):
    model: Model = field(repr=False)


def own_case(model: Model, variant: str) -> Own:
    return Own(
        "optimizer" if variant == "optimizer" else "own", model.checkpoint.kind, variant, model
    )
