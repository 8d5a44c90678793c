import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from parity.ascend_operators import compiled_nodes, objections
from tests.support import refused, rows, run, train_command
from ugpl import api
from ugpl.backend import FIRST_SCALE, LARGEST_SCALE, NETWORKS
from ugpl.config import tiny
from ugpl.training.trial import random_batch, random_weights

CONFIG = tiny("paper")


def trainer_in(name, precision, stage):
    backend = api.open_backend(name, "cpu", precision)
    trainer = backend.trainer(stage, CONFIG, random_weights(backend, CONFIG, stage))
    batch, rates = random_batch(CONFIG, stage, "video"), dict.fromkeys(NETWORKS[stage], 0.01)
    return trainer, lambda: trainer.step("video", batch, rates)


def learnt(trainer):
    """Each network's parameters and optimiser state, in one vector."""
    weights, state = trainer.weights(), trainer.optimizer_state()
    return {
        name: np.concatenate(
            [x.ravel() for key, x in (weights[name] | state[name]).items() if "running" not in key]
        )
        for name in weights
    }


@pytest.mark.parametrize("name", api.MIRRORS)
def test_an_overflow_skips_the_step_and_lowers_the_scale(name):
    trainer, step = trainer_in(name, "fp16", "saliency")
    exact, exact_step = trainer_in("torch", "fp32", "saliency")
    with compiled_nodes() as nodes:
        step()
    assert objections(nodes) == []
    assert trainer.scaler_state() == {"scale": FIRST_SCALE, "steady": 1, "skipped": 0}
    exact_step()
    for network, state in trainer.optimizer_state().items():  # the gradients, without the scale
        norms = [
            np.linalg.norm(np.concatenate([x.ravel() for key, x in each.items() if key != "steps"]))
            for each in (state, exact.optimizer_state()[network])
        ]
        assert norms[0] == pytest.approx(norms[1], rel=0.1)

    before = learnt(trainer)
    trainer.load_scaler_state(trainer.scaler_state() | {"scale": np.float32(LARGEST_SCALE)})
    step()
    assert trainer.scaler_state() == {"scale": LARGEST_SCALE / 2, "steady": 0, "skipped": 1}
    assert all(np.array_equal(x, before[network]) for network, x in learnt(trainer).items())

    trainer.load_scaler_state(trainer.scaler_state() | {"scale": np.float32(1024)})
    step()
    assert not any(np.array_equal(x, before[network]) for network, x in learnt(trainer).items())


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_step_reads_nothing_back_to_the_host(precision):
    class Reads(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            called.add(function.__name__)
            return function(*args, **kwargs or {})

    called, (trainer, step) = set(), trainer_in("torch", precision, "saliency")
    reading = {"item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__"}
    with Reads():
        step()
        assert not called & reading
        trainer.read_metrics()
        assert called & reading


def test_mindspore_lowers_its_convolutions_alone():
    with compiled_nodes() as nodes:
        trainer_in("mindspore", "fp16", "labeler")[1]()
    assert objections(nodes) == []
    carriers = {"Cast", "MakeTuple", "TupleGetItem", "Depend"}
    lowered = {x.primitive for x in nodes if "FLOAT16" in x.types} - carriers
    assert lowered == {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"}
    assert {"BatchMatMul", "Softmax", "BatchNorm", "BCEWithLogitsLoss"} <= {
        x.primitive for x in nodes
    }


@pytest.mark.parametrize(("precision", "dtype"), [("fp16", torch.half), ("bf16", torch.bfloat16)])
def test_pytorch_lowers_its_convolutions_alone(precision, dtype):
    lowered = set()

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if getattr(result, "dtype", None) == dtype:
                lowered.add(function.__name__)
            return result

    trainer, step = trainer_in("torch", precision, "labeler")
    with Watch():
        step()
    assert lowered == {"to", "conv2d"}
    assert bool(trainer.scaler_state()) == (precision == "fp16")


def test_the_option(clips, trained, tmp_path):
    _, err = run(*train_command(clips, tmp_path, "--precision", "FP16", "--until", "pretrain"))
    assert "torch on cpu, in fp16" in err
    (found,), expected = rows(tmp_path), rows(trained)[0]
    assert found["scale"] == FIRST_SCALE / 2 ** found["skipped"]
    assert 0 < abs(found["loss"] - expected["loss"]) < 0.01
    assert "differs in precision" in refused(*train_command(clips, tmp_path))
    options = ("--backend", "mindspore", "--precision", "bf16")
    assert "fp32, fp16." in refused(*train_command(clips, tmp_path / "other", *options))
