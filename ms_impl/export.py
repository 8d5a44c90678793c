"""This mirror exports a network to MindIR."""

from pathlib import Path
from tempfile import TemporaryDirectory

import mindspore as ms
from mindspore import Tensor, nn

from ms_impl.runtime import to_numpy
from ugpl.models.task import Arrays, Predictor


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


def load_exported(path: Path) -> Predictor:
    """The file takes its inputs in their order."""
    with TemporaryDirectory() as scratch:  # MindSpore insists on its own suffix, in lower case
        (copy := Path(scratch, "network.mindir")).write_bytes(path.read_bytes())
        graph = nn.GraphCell(ms.load(str(copy)))
    return lambda **inputs: to_numpy(graph(*map(Tensor, inputs.values())))
