"""This mirror exports a network to MindIR."""

from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn

from ms_impl.runtime import to_numpy
from ugpl.models.task import Arrays


class Deployed(nn.Cell):
    """It makes one of a network's entry points the forward pass, which an exporter traces."""

    def __init__(self, network: nn.Cell, entry: str = "predict") -> None:
        super().__init__()
        self.network, self.entry = network, entry

    def construct(self, *inputs: Tensor) -> Tensor:
        return getattr(self.network, self.entry)(*inputs)


def export(network: nn.Cell, inputs: Arrays, path: Path, entry: str) -> None:
    """Write a network that is in eval mode, for inputs of these names and shapes."""
    deployed = Deployed(network, entry).set_train(False)
    ms.export(deployed, *map(Tensor, inputs.values()), file_name=str(path), file_format="MINDIR")


def run_exported(path: Path, inputs: Arrays) -> np.ndarray:
    return to_numpy(nn.GraphCell(ms.load(str(path)))(*map(Tensor, inputs.values())))
