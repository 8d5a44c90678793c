"""The settings for each chip, and the calls that they lead to on devices that are only mocked."""

from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from ms_impl import devices as mindspore_devices
from torch_ref.backend import Backend
from ugpl.backends.chips import PRECISIONS, Arithmetic, Chip, arithmetic_for
from ugpl.errors import UgplError

CPU, FIRST_910, ATLAS_A2 = (
    Chip("cpu", "x86_64"),
    *(Chip("ascend", x) for x in ("ascend910", "ascend910b")),
)
V100, H100 = Chip("cuda", "Tesla V100", 7), Chip("cuda", "NVIDIA H100", 9)


@pytest.mark.parametrize(
    ("framework", "chip", "default", "refused"),
    [
        ("torch", CPU, "fp32", {"tf32"}),
        ("mindspore", CPU, "fp32", {"tf32", "bf16"}),
        ("mindspore", FIRST_910, "fp16", {"fp32", "tf32", "bf16"}),
        ("mindspore", Chip("ascend", "ascend310p"), "fp16", {"fp32", "tf32", "bf16"}),
        ("mindspore", ATLAS_A2, "tf32", set()),
        ("mindspore", Chip("ascend", "ascend910_93"), "tf32", set()),
        ("torch", V100, "fp32", {"tf32", "bf16"}),
        ("torch", H100, "tf32", set()),
        ("mindspore", H100, "tf32", {"bf16"}),
    ],
)
def test_each_chip(framework, chip, default, refused):
    assert arithmetic_for(framework, chip).precision == default
    for precision in PRECISIONS:
        if precision in refused:
            with pytest.raises(UgplError, match=f"no {precision} convolution.*: {default}"):
                arithmetic_for(framework, chip, precision)
            continue
        chosen = arithmetic_for(framework, chip, precision)
        assert chosen.precision == precision
        assert chosen.scales_loss == (precision == "fp16")
        assert chosen.lowers_float32 == (precision == "tf32")
        assert bool(chosen.precision_mode) == (default == "fp16")


@pytest.mark.parametrize(
    ("chip", "precision", "call"),
    [
        (FIRST_910, None, mock.call.precision_mode("allow_fp32_to_fp16")),
        (ATLAS_A2, None, mock.call.conv_allow_hf32(True)),
        (ATLAS_A2, "fp32", mock.call.conv_allow_hf32(False)),
    ],
)
def test_mindspore_is_told_through_functions_that_it_has(chip, precision, call):
    ascend = mindspore_devices.ms.device_context.ascend
    with mock.patch.object(ascend, "op_precision", autospec=True) as setters:
        mindspore_devices.configure(chip, arithmetic_for("mindspore", chip, precision))
    assert setters.mock_calls == [call]


@pytest.mark.parametrize(("precision", "lowered"), [(None, True), ("fp32", False)])
def test_cuda_is_told(monkeypatch, precision, lowered):
    properties = SimpleNamespace(name=H100.name, major=9)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", {"cuda:1": properties}.get)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", not lowered)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", not lowered)
    backend = Backend("cuda:1", precision=precision)
    assert (backend.chip, backend.arithmetic) == (H100, Arithmetic(precision or "tf32"))
    assert torch.backends.cudnn.allow_tf32 == torch.backends.cudnn.benchmark == lowered
