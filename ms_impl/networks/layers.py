"""Every network is built from these layers. Feature maps are [B, C, H, W]."""

import mindspore as ms
from mindspore import Tensor, nn, ops

from ms_impl.precision import cast, matched, widened
from ugpl.backends.constants import BATCH_NORM_EPSILON, IMAGENET_DEVIATION, IMAGENET_MEAN


class Convolution(nn.Conv2d):
    """Its weights are float32. Where it is `lowered`, it runs and answers in 16 bits."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        dilation: int = 1,
        bias: bool = False,
    ) -> None:
        # The default, "same", pads unevenly at stride 2. Weights are always loaded, never drawn.
        padding = dilation * (kernel // 2)
        super().__init__(
            inputs, outputs, kernel, stride, "pad", padding, dilation, 1, bias, "zeros"
        )
        self.may_lower = True
        self.lowered: ms.dtype | None = None

    def construct(self, x: Tensor) -> Tensor:
        if self.lowered is None:
            y = self.conv2d(x, self.weight)
        else:
            y = self.conv2d(cast(x, self.lowered), cast(self.weight, self.lowered))
        return self.bias_add(y, matched(self.bias, y)) if self.has_bias else y


class Linear(nn.Dense):
    """It works on the last axis, and is `lowered` as a convolution is."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, "zeros", "zeros")
        self.may_lower = True
        self.lowered: ms.dtype | None = None

    def construct(self, x: Tensor) -> Tensor:
        weight = self.weight if self.lowered is None else cast(self.weight, self.lowered)
        y = ops.MatMul(transpose_b=True)(matched(x.reshape(-1, x.shape[-1]), weight), weight)
        return ops.BiasAdd()(y, matched(self.bias, y)).reshape(x.shape[:-1] + (-1,))


def batch_norm(channels: int, *follows: str) -> nn.BatchNorm2d:
    """Prediction folds it into the convolutions whose sum it `follows`, if they are named."""
    norm = nn.BatchNorm2d(channels, eps=BATCH_NORM_EPSILON, momentum=0.9)  # PyTorch's 0.1
    norm.follows = follows
    return norm


def resize(x: Tensor, like: Tensor, aligned: bool) -> Tensor:
    """Resize bilinearly, to the height and width of `like`."""
    y = ops.interpolate(widened(x), like.shape[2:], mode="bilinear", align_corners=aligned)
    return matched(y, x)


def global_mean(x: Tensor) -> Tensor:
    """Average each channel, in float32."""
    # A mean over the last axis is far quicker on CPU than one over two.
    batch, channels = x.shape[:2]
    return widened(x).reshape(batch, channels, -1).mean(-1).reshape(batch, channels, 1, 1)


def pooled(x: Tensor, cell: int) -> Tensor:
    """Average [B, 1, H, W] over squares of this side."""
    batch, _, height, width = x.shape
    rows = x.reshape(batch, height, width // cell, cell).mean(3)
    return rows.reshape(batch, 1, height // cell, cell, width // cell).mean(3)


def leaky_relu(x: Tensor) -> Tensor:
    # nn.LeakyReLU has another gradient at exactly 0 than PyTorch's.
    return 0.2 * x + 0.8 * ops.relu(x)


def unit_range(x: Tensor) -> Tensor:
    """Scale uint8 to 0..1."""
    return x.astype(ms.float32) / 255


def normalize(picture: Tensor) -> Tensor:
    """Scale uint8 RGB to ImageNet's mean and deviation."""
    mean = Tensor(IMAGENET_MEAN, ms.float32).reshape(1, 3, 1, 1)
    deviation = Tensor(IMAGENET_DEVIATION, ms.float32).reshape(1, 3, 1, 1)
    return (unit_range(picture) - mean) / deviation


class MaxPool(nn.Cell):
    """This is ResNet's 3x3 pool at stride 2, for inputs that are not negative."""

    def __init__(self) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(3, stride=2, pad_mode="valid")

    def construct(self, x: Tensor) -> Tensor:
        # A padded nn.MaxPool2d lowers to a 3-D operator, and ops.Pad takes a tenth of a step.
        batch, channels, height, width = x.shape
        row = ops.zeros((batch, channels, 1, width), x.dtype)
        column = ops.zeros((batch, channels, height + 2, 1), x.dtype)
        return self.pool(ops.cat([column, ops.cat([row, x, row], 2), column], 3))


class Block(nn.Cell):
    """A block is a convolution without bias, BatchNorm and, except in the skips, ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        dilation: int = 1,
        relu: bool = True,
        stride: int = 1,
    ) -> None:
        super().__init__()
        self.conv = Convolution(inputs, outputs, kernel, stride, dilation)
        self.bn = batch_norm(outputs, "conv")
        self.relu = nn.ReLU() if relu else nn.Identity()

    def construct(self, x: Tensor) -> Tensor:
        return self.relu(self.bn(self.conv(x)))


class Head(nn.Cell):
    """A head is 3x3 blocks of the given widths, then a 1x1 convolution to one logit in float32."""

    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        pairs = zip((inputs, *widths[:-1]), widths, strict=True)
        self.blocks = nn.SequentialCell(*[Block(before, after, 3) for before, after in pairs])
        self.logit = Convolution(widths[-1], 1, 1, bias=True)

    def construct(self, x: Tensor) -> Tensor:
        return widened(self.logit(self.blocks(x)))
