"""The `guided` labeler corrects a prior, which is the masks as flow has carried them
to the frame.
"""

import torch
from torch import Tensor, nn

from torch_ref.networks.layers import (
    Block,
    Convolution,
    batch_norm,
    normalize,
    resize,
    unit_range,
)
from torch_ref.networks.resnet import ResNetBase
from torch_ref.precision import matched, widened
from ugpl.config.schema import Architecture

PRIOR_LOGIT = 3.0  # what a sure prior adds to the logit
GAIN = 8.0  # on the correction, so that a short training can outweigh the prior


class GuidedResNet(ResNetBase):
    """It adds the prior to the output of ResNet's first convolution."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.prior = Convolution(1, architecture.stem, 3, stride=2)
        self.bn1 = batch_norm(architecture.stem, "conv1", "prior")

    def forward(self, picture: Tensor, prior: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return features at strides 2, 4, 8 and 16."""
        stride2 = self.relu(self.bn1(self.conv1(picture) + self.prior(prior)))
        stride4 = self.layer1(self.pool(stride2))
        stride8 = self.layer2(stride4)
        return stride2, stride4, stride8, self.layer3(stride8)


class UpBlock(nn.Module):
    """This is one level of the decoder, which doubles the resolution."""

    def __init__(self, inputs: int, skipped: int, width: int) -> None:
        super().__init__()
        self.skip = Block(skipped, width, 1)
        self.merge = Block(inputs + width + 1, width, 3)

    def forward(self, x: Tensor, skip: Tensor, prior: Tensor) -> Tensor:
        coarse, fine = resize(x, skip, aligned=False), self.skip(skip)
        parts = [matched(coarse, fine), fine, matched(resize(prior, skip, aligned=False), fine)]
        return self.merge(torch.cat(parts, 1))


class Refiner(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, channels = architecture.width, architecture.channels
        half, quarter = -(-width // 2), -(-width // 4)
        self.resnet = GuidedResNet(architecture)
        self.top = Block(channels[2], width, 1)
        self.stride8 = UpBlock(width, channels[1], width)
        self.stride4 = UpBlock(width, channels[0], half)
        self.stride2 = UpBlock(half, architecture.stem, quarter)
        self.logit = Convolution(quarter, 1, 1, bias=True)

    def forward(self, frame: Tensor, prior: Tensor) -> Tensor:
        """Return logits. The prior is in 0..1."""
        signed = 2 * prior - 1
        stride2, stride4, stride8, stride16 = self.resnet(frame, signed)
        x = self.stride8(self.top(stride16), stride8, signed)
        x = self.stride2(self.stride4(x, stride4, signed), stride2, signed)
        return GAIN * resize(widened(self.logit(x)), frame, aligned=False) + PRIOR_LOGIT * signed

    def predict(self, frame: Tensor, prior: Tensor) -> Tensor:
        """Return probabilities, from pixels in 0..255."""
        return torch.sigmoid(self.forward(normalize(frame), unit_range(prior)))
