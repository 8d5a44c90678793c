"""Every network is built from these layers. Feature maps are [B, C, H, W]."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from torch_ref.precision import matched, widened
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
        padding = dilation * (kernel // 2)
        super().__init__(inputs, outputs, kernel, stride, padding, dilation, bias=bias)
        self.may_lower = True
        self.lowered: torch.dtype | None = None

    def forward(self, x: Tensor) -> Tensor:
        weight: Tensor = self.weight
        bias: Tensor | None = self.bias
        if self.lowered is not None:
            x, weight = x.to(self.lowered), weight.to(self.lowered)
            bias = None if bias is None else bias.to(self.lowered)
        return functional.conv2d(x, weight, bias, self.stride, self.padding, self.dilation)


class Linear(nn.Linear):
    """It works on the last axis, and is `lowered` as a convolution is."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.may_lower = True
        self.lowered: torch.dtype | None = None

    def forward(self, x: Tensor) -> Tensor:
        kind = self.lowered or self.weight.dtype
        return functional.linear(x.to(kind), self.weight.to(kind), self.bias.to(kind))


def batch_norm(channels: int, *follows: str) -> nn.BatchNorm2d:
    """Prediction folds it into the convolutions whose sum it `follows`, if they are named."""
    norm: Any = nn.BatchNorm2d(channels, eps=BATCH_NORM_EPSILON, momentum=0.1)
    norm.follows = follows
    return norm


def resize(x: Tensor, like: Tensor, aligned: bool) -> Tensor:
    """Resize bilinearly, to the height and width of `like`."""
    y = functional.interpolate(widened(x), like.shape[2:], mode="bilinear", align_corners=aligned)
    return matched(y, x)


def global_mean(x: Tensor) -> Tensor:
    """Average each channel, in float32."""
    return widened(x).mean((2, 3), keepdim=True)


def pooled(x: Tensor, cell: int) -> Tensor:
    """Average [B, 1, H, W] over squares of this side."""
    batch, _, height, width = x.shape
    rows = x.reshape(batch, height, width // cell, cell).mean(3)
    return rows.reshape(batch, 1, height // cell, cell, width // cell).mean(3)


def leaky_relu(x: Tensor) -> Tensor:
    return functional.leaky_relu(x, 0.2)


def unit_range(x: Tensor) -> Tensor:
    """Scale uint8 to 0..1, in the default type, so that a check can run this mirror in float64."""
    return x.to(torch.get_default_dtype()) / 255


def normalize(picture: Tensor) -> Tensor:
    """Scale uint8 RGB to ImageNet's mean and deviation."""
    # Filled on the device, since an upload would make the host wait for it.
    mean, deviation = (
        torch.cat([torch.full((1, 1, 1, 1), x, device=picture.device) for x in values], 1)
        for values in (IMAGENET_MEAN, IMAGENET_DEVIATION)
    )
    return (unit_range(picture) - mean) / deviation


class MaxPool(nn.Module):
    """This is ResNet's 3x3 pool at stride 2, for inputs that are not negative."""

    def __init__(self) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, stride=2, padding=1)


class Block(nn.Module):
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

    def forward(self, x: Tensor) -> Tensor:
        return self.relu(self.bn(self.conv(x)))


class Head(nn.Module):
    """A head is 3x3 blocks of the given widths, then a 1x1 convolution to one logit in float32."""

    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        pairs = zip((inputs, *widths[:-1]), widths, strict=True)
        self.blocks = nn.Sequential(*[Block(before, after, 3) for before, after in pairs])
        self.logit = Convolution(widths[-1], 1, 1, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        return widened(self.logit(self.blocks(x)))
