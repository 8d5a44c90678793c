from collections import defaultdict
from functools import partial
from unittest import mock

import mindspore
import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from ms_impl import scaler as ms_scaler
from parity.checks.ascend_operators import compiled_nodes, objections
from tests.support import refused, rows, run, train_command, trainer_of
from ugpl.backends.chips import Chip
from ugpl.backends.constants import FIRST_SCALE, LARGEST_SCALE
from ugpl.backends.opening import MIRRORS, open_backend
from ugpl.backends.trial import random_batch
from ugpl.models.registry import preset

CONFIG = preset("tiny", "paper")


def trainer_in(name, precision, stage):
    backend = open_backend(name, "cpu", precision)
    trainer = trainer_of(backend, CONFIG, stage)
    batch, rates = random_batch(CONFIG, stage, "video"), dict.fromkeys(trainer.networks, 0.01)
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


@pytest.mark.parametrize("name", MIRRORS)
@pytest.mark.slow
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


@pytest.mark.slow
def test_mindspore_keeps_16_bits_between_layers_and_float32_where_it_counts():
    with compiled_nodes() as nodes:
        trainer_in("mindspore", "fp16", "labeler")[1]()
    assert objections(nodes) == []
    lowered = {x.primitive for x in nodes if "FLOAT16" in x.types}
    assert {"Conv2D", "Conv2DBackpropFilter", "ReLU", "MaxPool", "Concat"} <= lowered
    exact = {"BatchMatMul", "Softmax", "BCEWithLogitsLoss", "ResizeBilinearV2", "SGD"}
    assert exact <= {x.primitive for x in nodes} - lowered


@pytest.mark.parametrize(("precision", "dtype"), [("fp16", torch.half), ("bf16", torch.bfloat16)])
def test_pytorch_keeps_16_bits_between_layers_and_float32_where_it_counts(precision, dtype):
    types = defaultdict(set)

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, _, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            types[function.__name__].add(getattr(result, "dtype", None))
            return result

    trainer, step = trainer_in("torch", precision, "labeler")
    with Watch():
        step()
    assert all(dtype in types[name] for name in ("conv2d", "batch_norm", "relu", "max_pool2d"))
    for name in ("matmul", "linear", "softmax", "binary_cross_entropy_with_logits", "mean"):
        assert types[name] == {torch.float32}, name
    state = trainer.networks["labeler"].state_dict().values()
    assert {x.dtype for x in state if x.is_floating_point()} == {torch.float32}
    assert bool(trainer.scaler_state()) == (precision == "fp16")


@pytest.mark.slow
def test_a_chip_that_saturates_has_its_status_cleared_once_in_a_step(monkeypatch):
    """No CPU has the operator, so a counter stands in for it."""
    monkeypatch.setattr(ms_scaler, "chip_of", lambda _: Chip("ascend", "ascend910"))
    assert ms_scaler.Scaler(True, 1, "Ascend").saturates
    assert not ms_scaler.Scaler(True, 1, "CPU").saturates

    class Counted(mindspore.nn.Cell):
        def __init__(self):
            super().__init__()
            self.calls = mindspore.Parameter(np.zeros(1, np.float32), name="calls")

        def construct(self, status):
            return mindspore.ops.assign(self.calls, self.calls + 1)

    trainer, step = trainer_in("mindspore", "fp16", "saliency")
    trainer.scaler.saturates, trainer.scaler.clear = True, Counted()
    step()
    step()
    assert trainer.scaler.clear.calls.item() == trainer.scaler_state()["steady"] == 2


@pytest.mark.slow
def test_torch_compile_trains_the_same(clips, trained, tmp_path):
    compiled = []

    def counted(graph, inputs):
        compiled.append(graph)
        return torch._inductor.compile(graph, inputs)

    with mock.patch.object(
        torch, "compile", partial(torch.compile, backend=counted, fullgraph=True)
    ):
        run(*train_command(clips, tmp_path, "--compile", "--until", "pretrain"))
    assert len(compiled) == 1, "one graph, which a new learning rate does not change"
    assert rows(tmp_path)[0]["loss"] == pytest.approx(rows(trained)[0]["loss"], abs=1e-5)
    options = ("--weights", trained / "saliency.safetensors", "--out", tmp_path / "maps")
    assert "Drop one" in refused("predict", clips, *options, "--compile", "--backend", "onnx")


def test_the_option(clips, trained, tmp_path):
    _, err = run(*train_command(clips, tmp_path, "--precision", "FP16", "--until", "pretrain"))
    assert "torch on cpu, in fp16" in err
    (found,), expected = rows(tmp_path), rows(trained)[0]
    assert found["scale"] == FIRST_SCALE / 2 ** found["skipped"]
    assert 0 < abs(found["loss"] - expected["loss"]) < 0.01
    assert "differs in precision" in refused(*train_command(clips, tmp_path, "--precision", "fp32"))
    options = ("--backend", "mindspore", "--precision", "bf16")
    assert "fp32, fp16." in refused(*train_command(clips, tmp_path / "other", *options))
