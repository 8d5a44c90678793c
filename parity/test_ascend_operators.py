"""The operator check can fail. `test_cases.py` applies it to the mirror's graphs."""

from dataclasses import replace

import pytest

from parity.cases.faults import Fault, planted
from parity.cases.table import CASES
from parity.checks.clearance import following
from parity.sides.observing import observe

SLOPE, DECAY = "0.8 * ops.relu(x)", "self.weight_decay * weight"
PREDICTOR, OPTIMIZER = "discriminator.Discriminator.predict", "optimizers.SGD:paper"


@pytest.mark.parametrize(
    ("case", "file", "right", "added", "objection"),
    [
        (
            PREDICTOR,
            "networks/layers",
            SLOPE,
            "ops.bessel_j0(x)",
            "BesselJ0 is not documented for Ascend",
        ),
        (
            OPTIMIZER,
            "optimizers",
            DECAY,
            "ops.lgamma(weight)",
            "Lgamma is not documented for Ascend",
        ),
        (
            PREDICTOR,
            "networks/layers",
            SLOPE,
            "x.astype(ms.float64).sum().float()",
            "Cast gives float64",
        ),
        (
            PREDICTOR,
            "networks/layers",
            SLOPE,
            "ops.masked_select(x, x > 0).sum()",
            "MaskedSelect gives a dynamic shape",
        ),
    ],
)
def test_a_planted_operator(sound_port, reference, case, file, right, added, objection):
    if sound_port.framework != "mindspore" or sound_port.device != "CPU":
        pytest.skip("these operators run in MindSpore, on a CPU")
    from parity.checks.ascend_operators import compiled_nodes, objections

    fault = Fault("operator", file, right, f"{right} + {added}", {})
    plan = following(reference.expect(CASES[case]).plan)
    with planted(fault, replace(sound_port, compiled=True)) as side, compiled_nodes() as nodes:
        observe(CASES[case], side, plan)
    assert objection in objections(nodes)
