"""ResNet with ASPP is the trunk of the paper's labeler and of both saliency streams."""

from mindspore import Tensor, nn, ops

from ms_impl.networks.layers import Block, global_mean
from ms_impl.networks.resnet import ResNet
from ms_impl.precision import matched
from ugpl.config.schema import Architecture


class ASPP(nn.Cell):
    def __init__(self, inputs: int, width: int, rates: tuple[int, ...]) -> None:
        super().__init__()
        dilated = [Block(inputs, width, 3, dilation=rate) for rate in rates]
        self.branches = nn.CellList([Block(inputs, width, 1), *dilated])
        self.pooled = Block(inputs, width, 1)
        # Its BatchNorm has one value for each image, and would magnify their rounding.
        self.pooled.conv.may_lower = False
        self.project = Block((len(rates) + 2) * width, width, 1)

    def construct(self, x: Tensor) -> Tensor:
        parts = [branch(x) for branch in self.branches]
        pooled = matched(self.pooled(global_mean(x)), parts[0]).broadcast_to(parts[0].shape)
        return self.project(ops.cat(parts + [pooled], 1))


class Trunk(nn.Cell):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.resnet = ResNet(architecture)
        self.aspp = ASPP(architecture.channels[3], architecture.width, architecture.rates)
        self.detail = Block(architecture.channels[0], architecture.detail, 1, relu=False)

    def construct(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the detail skip at stride 4, ASPP's features at stride 16, and ResNet's at stride
        8.
        """
        stride4, stride8, stride16 = self.resnet(picture)
        return self.detail(stride4), self.aspp(stride16), stride8
