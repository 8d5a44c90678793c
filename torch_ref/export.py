"""This mirror exports a network to ONNX."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ugpl.models.task import Arrays

OPSET = 17


class Deployed(nn.Module):
    """It makes a network's `predict` the forward pass, which is what an exporter traces."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network: Any = network

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network.predict(*inputs)


def export(network: nn.Module, inputs: Arrays, path: Path) -> None:
    """Write a network that is in eval mode, for inputs of these names and shapes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that shapes become constants, which is the intent
        torch.onnx.export(
            Deployed(network).eval(),
            tuple(torch.tensor(array) for array in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=["probability"],
            opset_version=OPSET,
            dynamo=False,
        )


def run_exported(path: Path, inputs: Arrays) -> np.ndarray:
    from ugpl.inference.onnx.session import Session  # an extra

    return Session(path)(**inputs)
