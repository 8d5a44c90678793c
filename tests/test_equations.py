"""Where `paper` differs from `released`, no outside values exist: these are worked out by hand."""

import importlib
from math import exp, log
from types import SimpleNamespace

import numpy as np
import pytest

from ugpl.config.schema import Method

PAPER = Method()


@pytest.fixture
def mirror(backend):
    losses = importlib.import_module(f"{backend.package}.losses")
    return SimpleNamespace(losses=losses, runtime=backend.runtime)


@pytest.fixture
def row(mirror):
    """Makes a [1, 1, 1, N] map."""
    return lambda *values: mirror.runtime.to_device(np.float32(values).reshape(1, 1, 1, -1), "cpu")


def logit(probability):
    return log(probability / (1 - probability))


def test_uncertain_pixels_count_six_times(mirror, row):
    # -log(0.7) is above Eq. 6's threshold of 0.3, and -log(0.75) is below it.
    aux, main = row(logit(0.7), logit(0.25)), row(logit(0.6), logit(0.2))
    aux_loss, main_loss = mirror.losses.labeler_losses(aux, main, row(1, 0), PAPER)
    bce = -(6 * log(0.6) + log(0.8)) / 7
    iou = 1 - (6 * 0.6 + 1) / (6 + 0.2 + 1)
    assert float(aux_loss) == pytest.approx(-(log(0.7) + log(0.75)) / 2, rel=1e-5)
    assert float(main_loss) == pytest.approx(bce + iou, rel=1e-5)


def test_the_discriminator_is_taught_zeros_for_predictions(mirror, row):
    on_prediction, on_mask = row(logit(0.3), logit(0.4)), row(logit(0.9), logit(0.8))
    loss = mirror.losses.discriminator_loss(on_prediction, on_mask, row(1, 0), PAPER)
    assert float(loss) == pytest.approx(-log(0.7 * 0.6 * 0.9 * 0.8) / 2, rel=1e-5)


def test_the_reference_mask_picks_the_keys(backend, mirror):
    module = backend.find("networks.cfgmm.CFGMM")(2, PAPER)
    weights = {"project.weight": np.float32([[1, 2], [0, 1]])}
    backend.prepare(module, weights, training=False)
    reference = np.float32([[1, 5], [2, 7]]).reshape(1, 2, 1, 2)  # pixels (1, 2) and (5, 7)
    frame = np.float32([[0.1, 0], [0.2, 0]]).reshape(1, 2, 1, 2)
    mask = np.float32(np.arange(16) == 0).reshape(1, 1, 1, 16)
    inputs = (mirror.runtime.to_device(x, "cpu") for x in (reference, mask, frame))
    warped = mirror.runtime.to_numpy(module(*inputs))[0, :, 0].T
    # The first key is W (1, 2) = (5, 2), with affinity 0.9. The masked one is zero.
    share = exp(0.9) / (exp(0.9) + 1)
    np.testing.assert_allclose(warped, [[5 - 4 * share, 7 - 5 * share], [3, 4.5]], rtol=1e-5)
