"""This module runs any case on one side, and returns what it has seen."""

from parity.cases.rows import Case, Function, Module, Prediction, Scaling, Steps, Updates
from parity.checks.clearance import Planner
from parity.checks.observations import Observations
from parity.own.cases import Own
from parity.sides.own_runs import OwnRun
from parity.sides.side import Side


def observe(
    case: Case, side: Side, planner: Planner, seen: Observations | None = None
) -> Observations:
    run = OwnRun(side, planner, Observations() if seen is None else seen)
    with side.arithmetic():
        match case:
            case Function() | Module():
                run.call(case)
            case Updates():
                run.updates(case)
            case Scaling():
                run.scaling(case)
            case Prediction():
                run.prediction(case)
            case Steps():
                run.steps(case)
            case Own(variant="norms"):
                run.own_norms(case.model)
            case Own(variant="eval"):
                run.own_eval(case.model)
            case Own(variant="optimizer"):
                run.own_updates(case.model)
            case Own():
                run.own_training(case.model)
    return run.seen
