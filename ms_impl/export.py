"""Export to MindIR, and running the exported file."""

from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

from ms_impl.layers import normalize, unit_range
from ms_impl.runtime import to_numpy
from ugpl.backend import Batch


class Deployed(nn.Cell):
    """A network from pixels in 0..255 to probabilities, with the normalisation inside."""

    def __init__(self, network: nn.Cell) -> None:
        super().__init__()
        self.network = network


class DeployedSaliency(Deployed):
    def construct(self, frame: Tensor, flow: Tensor) -> Tensor:
        return ops.sigmoid(self.network.predict(normalize(frame), normalize(flow)))


class DeployedLabeler(Deployed):
    def construct(self, reference: Tensor, reference_mask: Tensor, frame: Tensor) -> Tensor:
        features = self.network.encode(normalize(reference))
        logits = self.network.predict(features, unit_range(reference_mask), normalize(frame))
        return ops.sigmoid(logits)


class DeployedRefiner(Deployed):
    def construct(self, frame: Tensor, prior: Tensor) -> Tensor:
        return ops.sigmoid(self.network(normalize(frame), unit_range(prior)))


DEPLOYED = {"saliency": DeployedSaliency, "labeler": DeployedLabeler, "refiner": DeployedRefiner}


def export(name: str, network: nn.Cell, inputs: Batch, path: Path) -> None:
    """Write a network that is in eval mode, for inputs of these names and shapes."""
    deployed = DEPLOYED[name](network)
    deployed.set_train(False)
    ms.export(deployed, *map(Tensor, inputs.values()), file_name=str(path), file_format="MINDIR")


def run_exported(path: Path, inputs: Batch) -> np.ndarray:
    return to_numpy(nn.GraphCell(ms.load(str(path)))(*map(Tensor, inputs.values())))
