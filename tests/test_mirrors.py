"""The two mirrors have one structure, and train the same through the step that users run."""

import ast
from dataclasses import replace

import numpy as np
import pytest

from tests.support import ROOT, disc, relative_l2
from ugpl import api
from ugpl.backend import INPUTS, NETWORKS
from ugpl.config import tiny
from ugpl.training.initial import initial_weights

# The reference has no graph compiler, and inherits SGD's update from its base class.
MINDSPORE_ONLY = {
    "runtime.py compile_graph",
    "backend.py Backend.__init__",
    "optimizers.py SGD.update",
}


def signatures(package):
    found = {}
    for path in (ROOT / package).glob("*.py"):
        found[path.name] = None
        for node in ast.parse(path.read_text()).body:
            owner = f"{node.name}." if isinstance(node, ast.ClassDef) else ""
            for member in node.body if owner else [node]:
                if isinstance(member, ast.FunctionDef):
                    name = owner + member.name.replace("construct", "forward")
                    found[f"{path.name} {name}"] = [argument.arg for argument in member.args.args]
    return {name: arguments for name, arguments in found.items() if name not in MINDSPORE_ONLY}


def test_same_files_classes_and_signatures():
    assert signatures("ms_impl") == signatures("torch_ref")


@pytest.fixture(scope="module")
def backends():
    return [api.open_backend(name, "cpu") for name in ("torch", "mindspore")]


def start(backend, config, networks):
    return {
        network: initial_weights(
            network, backend.shapes(network, config.architecture, config.method), 0, None, None
        )
        for network in networks
    }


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


@pytest.mark.parametrize(
    ("stage", "recipe", "kinds"),
    [
        ("pretrain", "paper", ["still", "still"]),
        ("labeler", "paper", ["video", "video"]),
        ("labeler", "released", ["still", "video", "still"]),
        ("saliency", "paper", ["video", "video"]),
        ("saliency", "released", ["still", "video", "still"]),
    ],
)
def test_steps_agree(backends, stage, recipe, kinds):
    """Decay is exaggerated, since the usual 5e-4 would hide in rounding."""
    config = tiny(recipe)
    config = replace(config, method=replace(config.method, weight_decay=0.05))
    before = start(backends[0], config, NETWORKS[stage])
    reference, port = (backend.trainer(stage, config, before) for backend in backends)
    for number, kind in enumerate(kinds):
        batch = random_batch(INPUTS[stage, kind], number)
        for trainer in (reference, port):
            trainer.step(kind, batch, {stage: 1e-3 / (number + 1), "discriminator": 1e-4})
        assert port.read_metrics() == pytest.approx(reference.read_metrics(), rel=1e-4)
    expected, found = reference.weights(), port.weights()
    for network, weights in before.items():
        statistics = [name for name in weights if "running" in name]
        for names in filter(None, (statistics, sorted(set(weights) - set(statistics)))):
            origin = joined(weights, names)
            changes = (joined(side[network], names) - origin for side in (found, expected))
            # One ReLU that flips moves a gradient by some 1e-3. Statistics have no such noise.
            assert relative_l2(*changes) < (1e-4 if names is statistics else 1e-2), network
    for network, state in reference.optimizer_state().items():
        other = port.optimizer_state()[network]
        assert set(other) == set(state)
        for slot in {name.split(".")[0] for name in state}:
            names = [name for name in state if name.split(".")[0] == slot]
            assert relative_l2(joined(other, names), joined(state, names)) < 1e-2, slot


def test_loaded_state_continues_the_run(backend):
    config, rates = tiny("paper"), {"saliency": 0.01, "discriminator": 1e-3}
    batch = random_batch(INPUTS["saliency", "video"], 0)
    first = backend.trainer("saliency", config, start(backend, config, rates))
    first.step("video", batch, rates)
    second = backend.trainer("saliency", config, first.weights())
    second.load_optimizer_state(first.optimizer_state())
    for trainer in (first, second):
        trainer.step("video", batch, rates)
    for network, weights in first.weights().items():
        continued = second.weights()[network]
        np.testing.assert_allclose(joined(continued, weights), joined(weights, weights), atol=1e-6)


def test_predictors_in_one_process_keep_their_own_weights(backend):
    config, batch = tiny("paper"), random_batch(["frame", "flow"], 0)
    weights = start(backend, config, ["saliency"])["saliency"]
    for bias, expected in ((-1e4, 0), (1e4, 1)):
        weights["head.logit.bias"] = np.float32([bias])
        maps = backend.saliency_predictor(config.architecture, weights).predict(*batch.values())
        np.testing.assert_allclose(maps, expected, atol=1e-6)


@pytest.mark.parametrize("recipe", ["paper", "released"])
@pytest.mark.parametrize("stage", ["labeler", "saliency"])
def test_every_parameter_gets_a_gradient(backends, stage, recipe):
    config = tiny(recipe)
    config = replace(config, method=replace(config.method, weight_decay=0.0))
    trainer = backends[0].trainer(stage, config, start(backends[0], config, NETWORKS[stage]))
    trainer.step(
        "video", random_batch(INPUTS[stage, "video"], 0), dict.fromkeys(NETWORKS[stage], 0.1)
    )
    for state in trainer.optimizer_state().values():
        assert [name for name, value in state.items() if not value.any()] == []
