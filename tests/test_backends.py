"""Each backend's trainers and predictors. `parity/` compares the two."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support import disc
from ugpl import api
from ugpl.backend import INPUTS, NETWORKS
from ugpl.config import tiny
from ugpl.training.trial import random_weights


def random_batch(fields, seed):
    """Of an odd size that is not square, with an empty mask among the others."""
    random = np.random.default_rng(seed)
    batch = {}
    for field in fields:
        if field.endswith(("mask", "label")):
            discs = [disc(53, 43, *random.integers(10, 35, 2), radius) for radius in (0, 9, 14, 20)]
            batch[field] = np.stack(discs)[:, None]
        else:
            blocks = random.integers(0, 200, (4, 3, 6, 7)).repeat(8, 2).repeat(8, 3)[..., :43, :53]
            batch[field] = (blocks + random.integers(0, 56, blocks.shape)).astype(np.uint8)
    return batch


def joined(tensors, names):
    return np.concatenate([tensors[name].ravel() for name in names])


def test_loaded_state_continues_the_run(backend):
    """Loaded after a step, when a compiled graph holds the state already."""
    config, rates = tiny("paper"), {"pretrain": 0.01}
    batch = random_batch(INPUTS["pretrain", "still"], 0)
    first = backend.trainer("pretrain", config, random_weights(backend, config, "pretrain"))
    first.step("still", batch, rates)
    second = backend.trainer("pretrain", config, first.weights())
    second.step("still", batch, {"pretrain": 0.0})
    second.load_optimizer_state(first.optimizer_state())
    for trainer in (first, second):
        trainer.step("still", batch, rates)
    expected, found = (trainer.weights()["pretrain"] for trainer in (first, second))
    trained = [name for name in expected if "running" not in name]
    np.testing.assert_allclose(joined(found, trained), joined(expected, trained), atol=1e-6)


def test_predictors_in_one_process_keep_their_own_weights(backend):
    config, batch = tiny("paper"), random_batch(["frame", "flow"], 0)
    weights = random_weights(backend, config, "saliency")["saliency"]
    for bias, expected in ((-1e4, 0), (1e4, 1)):
        weights["head.logit.bias"] = np.float32([bias])
        maps = backend.saliency_predictor(config.architecture, weights).predict(*batch.values())
        np.testing.assert_allclose(maps, expected, atol=1e-6)


@pytest.mark.parametrize("recipe", ["paper", "released"])
@pytest.mark.parametrize("stage", ["labeler", "saliency"])
def test_every_parameter_gets_a_gradient(stage, recipe):
    backend, config = api.open_backend("torch", "cpu"), tiny(recipe)
    config = replace(config, method=replace(config.method, weight_decay=0.0))
    trainer = backend.trainer(stage, config, random_weights(backend, config, stage))
    trainer.step(
        "video", random_batch(INPUTS[stage, "video"], 0), dict.fromkeys(NETWORKS[stage], 0.1)
    )
    for state in trainer.optimizer_state().values():
        assert [name for name, value in state.items() if not value.any()] == []
