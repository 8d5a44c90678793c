"""This mirror exports a network to ONNX."""

import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from ugpl.models.task import Arrays, Predictor

OPSET = 17


class Deployed(nn.Module):
    """It makes one of a network's entry points the forward pass, which an exporter traces."""

    def __init__(self, network: nn.Module, entry: str = "predict") -> None:
        super().__init__()
        self.network, self.entry = network, entry

    def forward(self, *inputs: Tensor) -> Tensor:
        return getattr(self.network, self.entry)(*inputs)


def export(network: nn.Module, inputs: Arrays, path: Path, entry: str) -> None:
    """Write a network that is in eval mode, for inputs of these names and shapes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that shapes become constants, which is the intent
        torch.onnx.export(
            Deployed(network, entry).eval(),
            tuple(torch.tensor(array) for array in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=["probability" if entry == "predict" else entry],
            opset_version=OPSET,
            dynamo=False,
        )


def load_exported(path: Path) -> Predictor:
    from ugpl.inference.onnx.session import Session  # an extra

    return Session(path)
