"""Both mirrors against the equations, and the schedules against the frameworks' own."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from parity.cases.table import CASES
from parity.checks.clearance import following
from parity.checks.verdicts import judge
from parity.references.oracle_runs import oracle_expectation
from parity.references.oracles import ORACLES
from parity.sides.observing import observe
from parity.sides.side import open_side
from ugpl.config.schema import Schedule
from ugpl.training.schedule import rate_factor


@pytest.mark.parametrize("name", [x.name for x in CASES.values() if x.subject in ORACLES])
def test_oracle(name, port, reference, report):
    case = CASES[name]
    expectation = oracle_expectation(case, reference.expect(case))
    sides = [port]
    if port.framework != "torch" and find_spec("torch"):
        sides.append(open_side("torch", "cpu"))
    verdicts = []
    for side in sides:
        verdict = judge(case, side, observe(case, side, following(expectation.plan)), expectation)
        verdicts.append(replace(verdict, level="oracle", mode=side.framework))
    report.verdicts += verdicts
    assert [(x.mode, str(x.first_divergence)) for x in verdicts if x.first_divergence] == []


def frameworks_rates(framework, cosine):
    """Twelve steps in epochs of three: a tenth at epochs 1 and 3, or half a cosine."""
    if framework == "mindspore":
        from mindspore import nn

        if cosine:
            return nn.cosine_decay_lr(0.0, 1.0, 12, 1, 12)
        return nn.piecewise_constant_lr([3, 9, 12], [1.0, 0.1, 0.01])
    import torch
    from torch.optim.lr_scheduler import CosineAnnealingLR, MultiStepLR

    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    scheduler = CosineAnnealingLR(optimizer, 12) if cosine else MultiStepLR(optimizer, [3, 9])
    rates = []
    for _ in range(12):
        rates += scheduler.get_last_lr()
        optimizer.step()
        scheduler.step()
    return rates


@pytest.mark.parametrize("cosine", [False, True])
def test_schedule(cosine, sound_port):
    schedule = Schedule(batch=2, rate=1, epochs=4, drops=() if cosine else (1, 3), cosine=cosine)
    ours = [rate_factor(schedule, step, 3) for step in range(12)]
    for framework in ("torch", "mindspore"):
        if find_spec(framework):
            np.testing.assert_allclose(ours, frameworks_rates(framework, cosine), rtol=1e-12)
