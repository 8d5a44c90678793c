"""This is ResNet at output stride 16, under torchvision's names."""

from mindspore import Tensor, nn

from ms_impl.networks.layers import Convolution, MaxPool, batch_norm
from ugpl.config.schema import Architecture


def shortcut(inputs: int, outputs: int, stride: int) -> nn.Cell:
    if inputs == outputs and stride == 1:
        return nn.Identity()
    return nn.SequentialCell(Convolution(inputs, outputs, 1, stride), batch_norm(outputs, "0"))


class BasicBlock(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.conv1 = Convolution(inputs, outputs, 3, stride, dilation)
        self.bn1 = batch_norm(outputs, "conv1")
        self.conv2 = Convolution(outputs, outputs, 3, 1, dilation)
        self.bn2 = batch_norm(outputs, "conv2")
        self.downsample = shortcut(inputs, outputs, stride)
        self.relu = nn.ReLU()

    def construct(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        return self.relu(self.bn2(self.conv2(y)) + self.downsample(x))


class Bottleneck(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int, dilation: int) -> None:
        super().__init__()
        inner = outputs // 4
        self.conv1 = Convolution(inputs, inner, 1)
        self.bn1 = batch_norm(inner, "conv1")
        self.conv2 = Convolution(inner, inner, 3, stride, dilation)
        self.bn2 = batch_norm(inner, "conv2")
        self.conv3 = Convolution(inner, outputs, 1)
        self.bn3 = batch_norm(outputs, "conv3")
        self.downsample = shortcut(inputs, outputs, stride)
        self.relu = nn.ReLU()

    def construct(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.relu(self.bn2(self.conv2(y)))
        return self.relu(self.bn3(self.conv3(y)) + self.downsample(x))


def residual_layer(
    bottleneck: bool, inputs: int, outputs: int, stride: int, dilations: tuple[int, ...]
) -> nn.Cell:
    """Build one block for each dilation. The first has the stride."""
    block = Bottleneck if bottleneck else BasicBlock
    rest = [block(outputs, outputs, 1, dilation) for dilation in dilations[1:]]
    return nn.SequentialCell(block(inputs, outputs, stride, dilations[0]), *rest)


class ResNetBase(nn.Cell):
    """This builds ResNet up to its third layer. A subclass says how the layers run."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        stem, channels = architecture.stem, architecture.channels
        bottleneck, dilations = architecture.bottleneck, [(1,) * n for n in architecture.depths]
        self.conv1 = Convolution(3, stem, 7, stride=2)
        self.bn1 = batch_norm(stem, "conv1")
        self.relu = nn.ReLU()
        self.pool = MaxPool()
        self.layer1 = residual_layer(bottleneck, stem, channels[0], 1, dilations[0])
        self.layer2 = residual_layer(bottleneck, channels[0], channels[1], 2, dilations[1])
        self.layer3 = residual_layer(bottleneck, channels[1], channels[2], 2, dilations[2])


class ResNet(ResNetBase):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        bottleneck, (inputs, outputs) = architecture.bottleneck, architecture.channels[2:]
        self.layer4 = residual_layer(bottleneck, inputs, outputs, 1, architecture.dilations)

    def construct(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the features at strides 4, 8 and 16."""
        stride4 = self.layer1(self.pool(self.relu(self.bn1(self.conv1(picture)))))
        stride8 = self.layer2(stride4)
        return stride4, stride8, self.layer4(self.layer3(stride8))
