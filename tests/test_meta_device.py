"""What a step of `full` would ask of an accelerator, counted on PyTorch's meta device."""

import importlib
from collections import Counter
from functools import cache
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from torch_ref import runtime
from torch_ref.backend import Backend
from ugpl.backends.trainer import Trainer
from ugpl.backends.trial import random_batch
from ugpl.models.registry import preset, stage_spec

optimizer = importlib.import_module("torch.optim.optimizer")

STEPS = [
    ("saliency", "paper", "video"),
    ("labeler", "paper", "video"),
    ("labeler", "guided", "crop"),
]
READS = {"item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "__index__"}


class Transfers(TorchFunctionMode):
    """Copies between the host and the device. All but a non-blocking upload stall the stream."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        places = {x.device.type for x in args if isinstance(x, torch.Tensor)}
        if name in READS and "meta" in places:
            self.counts["blocking"] += 1
            return 0.0
        result = function(*args, **kwargs)
        copies = name in ("tensor", "as_tensor", "new_tensor") or "cpu" in places
        if copies and getattr(result, "is_meta", False):
            self.counts["queued" if kwargs.get("non_blocking") else "blocking"] += 1
        return result


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += not function.is_view  # a view launches no kernel
        if "_fused_" in function.__name__:  # the optimisers' kernels, which work in place
            return None
        return function(*args, **kwargs or {})


@cache
def measured(precision, stage, recipe, kind):
    config, backend = preset("full", recipe), Backend("cpu", precision=precision)
    backend.device = "meta"
    weights = {
        role: {
            key: np.broadcast_to(np.float32(0), shape)
            for key, shape in backend.outline(spec, config).shapes.items()
        }
        for role, spec in stage_spec(config, stage).with_adversary.items()
    }
    trainer, kept = Trainer(backend, config, stage, weights), {}
    batch, rates = random_batch(config, stage, kind), dict.fromkeys(weights, 0.01)

    def keep(tensor):
        if not isinstance(tensor, torch.nn.Parameter):
            kept[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
        return tensor

    with (
        mock.patch.object(optimizer, "_get_fused_kernels_supported_devices", lambda: ["meta"]),
        torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x),
        Operations() as operations,
    ):
        with Transfers() as transfers:
            trainer.step(kind, batch, rates)
        with Transfers() as reading:
            trainer.read_metrics()
    assert reading.counts["blocking"], "a read must show"
    return SimpleNamespace(operations=operations.count, kept=sum(kept.values()), **transfers.counts)


@pytest.fixture(params=[(x, *step) for x in ("fp16", "bf16") for step in STEPS], ids=str)
def step(request):
    return measured(*request.param), measured("fp32", *request.param[1:])


@pytest.mark.slow
def test_16_bits_take_few_more_operations(step):
    assert step[1].operations < step[0].operations <= 1.3 * step[1].operations


@pytest.mark.slow
def test_16_bits_keep_far_fewer_activations(step):
    assert 0.45 * step[1].kept < step[0].kept <= 0.6 * step[1].kept


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize(("stage", "recipe", "kind"), STEPS)
@pytest.mark.slow
def test_a_step_queues_its_batch_and_never_waits(precision, stage, recipe, kind):
    found = vars(measured(precision, stage, recipe, kind))
    assert (found["queued"], found.get("blocking", 0)) == (
        len(random_batch(preset("tiny", recipe), stage, kind)),
        0,
    )


def test_a_constant_from_the_host_would_show():
    with Transfers() as transfers:
        torch.tensor([1.0], device="meta")
        torch.ones(2).to("meta")
    assert transfers.counts == {"blocking": 2}


def test_uploads_to_cuda_are_pinned():
    with mock.patch.object(torch.Tensor, "pin_memory") as pinned:
        runtime.to_device(np.zeros(3), "cuda:1")
    pinned.return_value.to.assert_called_once_with("cuda:1", non_blocking=True)
