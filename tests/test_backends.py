"""Each backend's trainers and predictors. `parity/` compares the two."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.support import disc, trainer_of
from ugpl.backends.folding import folded
from ugpl.backends.opening import open_backend
from ugpl.backends.predictor import predictors_of
from ugpl.backends.protocol import OptimizerSpec, mindspore_name
from ugpl.backends.trainer import Trainer
from ugpl.backends.trial import random_weights
from ugpl.models.registry import SPECS, checkpoint_of, preset, stage_spec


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


@pytest.mark.slow
def test_loaded_state_continues_the_run(backend):
    """Loaded after a step, when a compiled graph holds the state already."""
    config, rates = preset("tiny", "paper"), {"pretrain": 0.01}
    batch = random_batch(stage_spec(config, "pretrain").steps["still"].inputs, 0)
    first = trainer_of(backend, config, "pretrain")
    first.step("still", batch, rates)
    second = Trainer(backend, config, "pretrain", first.weights())
    second.step("still", batch, {"pretrain": 0.0})
    second.load_optimizer_state(first.optimizer_state())
    for trainer in (first, second):
        trainer.step("still", batch, rates)
    expected, found = (trainer.weights()["pretrain"] for trainer in (first, second))
    trained = [name for name in expected if "running" not in name]
    np.testing.assert_allclose(joined(found, trained), joined(expected, trained), atol=1e-6)


def test_predictors_in_one_process_keep_their_own_weights(backend):
    config, batch = preset("tiny", "paper"), random_batch(["frame", "flow"], 0)
    weights = random_weights(backend, config, "saliency")["saliency"]
    for bias, expected in ((-1e4, 0), (1e4, 1)):
        weights["head.logit.bias"] = np.float32([bias])
        maps = predictors_of(backend, checkpoint_of(SPECS["two_stream"], config, weights))(
            "predict"
        )(**batch)
        np.testing.assert_allclose(maps, expected, atol=1e-6)


@pytest.mark.parametrize("recipe", ["paper", "released"])
@pytest.mark.parametrize("stage", ["labeler", "saliency"])
def test_every_parameter_gets_a_gradient(stage, recipe):
    backend, config = open_backend("torch", "cpu"), preset("tiny", recipe)
    config = replace(config, method=replace(config.method, weight_decay=0.0))
    trainer = trainer_of(backend, config, stage)
    trainer.step(
        "video",
        random_batch(stage_spec(config, stage).steps["video"].inputs, 0),
        dict.fromkeys(trainer.networks, 0.1),
    )
    for state in trainer.optimizer_state().values():
        assert [name for name, value in state.items() if not value.any()] == []


def test_a_frozen_layer_norm_and_a_gamma_of_ones_own_keep_their_names(backend):
    """A pretrained transformer has all three."""
    nn = sys.modules[backend.name].nn
    in_torch, ones = backend.name == "torch", np.ones(3, np.float32)
    network = nn.Module() if in_torch else nn.Cell()
    network.norm = nn.LayerNorm((3,))
    network.gamma = (nn if in_torch else sys.modules["mindspore"]).Parameter(
        backend.runtime.to_device(ones, "cpu")
    )
    for parameter in backend.runtime.trained(network.norm).values():
        parameter.requires_grad = False
    assert set(backend.runtime.tensors(network)) == {"gamma", "norm.weight", "norm.bias"}
    norms = backend.runtime.norms(network)
    assert [mindspore_name(x, norms) for x in ("gamma", "norm.weight")] == ["gamma", "norm.gamma"]
    assert folded({"gamma": ones}, norms)[1] == {}
    adam = backend.find("optimizers.Adam")(network, OptimizerSpec("adam"))
    assert set(adam.state) == {"mean.gamma", "square.gamma", "steps"}
