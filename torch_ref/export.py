"""Export to ONNX, and running the exported file."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from torch_ref.layers import normalize, unit_range
from ugpl.backend import Batch

OPSET = 17


class Deployed(nn.Module):
    """A network from pixels in 0..255 to probabilities, with the normalisation inside."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network: Any = network


class DeployedSaliency(Deployed):
    def forward(self, frame: Tensor, flow: Tensor) -> Tensor:
        return torch.sigmoid(self.network.predict(normalize(frame), normalize(flow)))


class DeployedLabeler(Deployed):
    def forward(self, reference: Tensor, reference_mask: Tensor, frame: Tensor) -> Tensor:
        features = self.network.encode(normalize(reference))
        logits = self.network.predict(features, unit_range(reference_mask), normalize(frame))
        return torch.sigmoid(logits)


class DeployedRefiner(Deployed):
    def forward(self, frame: Tensor, prior: Tensor) -> Tensor:
        return torch.sigmoid(self.network(normalize(frame), unit_range(prior)))


DEPLOYED = {"saliency": DeployedSaliency, "labeler": DeployedLabeler, "refiner": DeployedRefiner}


def export(name: str, network: nn.Module, inputs: Batch, path: Path) -> None:
    """Write a network that is in eval mode, for inputs of these names and shapes."""
    deployed = DEPLOYED[name](network)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that shapes become constants, which is the intent
        torch.onnx.export(
            deployed.eval(),
            tuple(torch.tensor(array) for array in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=["probability"],
            opset_version=OPSET,
            dynamo=False,
        )


def run_exported(path: Path, inputs: Batch) -> np.ndarray:
    from ugpl.onnx_engine.session import Session  # an extra

    return Session(path.read_bytes()).run(inputs)
