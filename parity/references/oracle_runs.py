"""This module gives an oracle's answers to a case, in the form that the reference gives its own."""

import numpy as np

from parity.cases.draws import draw_weights
from parity.cases.rows import Function, Module
from parity.checks.observations import Observations
from parity.checks.verdicts import Expectation
from parity.references.oracles import CONSTANT_INPUT, ORACLES, gradient
from parity.sides.runs import PROBE, add_results, call_inputs, smooth_positions
from parity.sides.side import Results


def oracle_expectation(case: Function | Module, reference: Expectation) -> Expectation:
    """The reference lends only the draw of the inputs, and the noise that sets each limit."""
    inputs = [x.astype(np.float64) for x in call_inputs(case, reference.plan[0].draw)]
    if isinstance(case, Module):
        width, method = case.arguments
        shapes: dict = {"gate.weight": (1, width, 1, 1)} if method.gate else {}
        drawn = draw_weights(shapes | {"project.weight": (width, width)})
    else:
        method, drawn = next(iter(case.constants), None), {}
    weights = {name: x.astype(np.float64) for name, x in drawn.items()}

    def results() -> list[np.ndarray]:
        return ORACLES[case.subject](*inputs, *weights.values(), method=method)

    of_inputs = [
        np.zeros(inputs[i].shape)
        if CONSTANT_INPUT.get(case.subject) == i
        else gradient(results, inputs[i], PROBE)
        for i in smooth_positions(case)
    ]
    of_weights = {name: gradient(results, x, PROBE) for name, x in weights.items()}
    seen = Observations()
    add_results(seen, case, Results([np.asarray(x) for x in results()], of_inputs, of_weights))
    values = {
        key: reference.values[key]._replace(sketch=sketch, norm=float(np.linalg.norm(sketch)))
        for key, sketch in seen.items()
    }
    return Expectation(values, reference.plan)
