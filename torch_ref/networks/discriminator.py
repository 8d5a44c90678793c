"""NS-GAN's discriminator says how much each part of a probability map looks like a true mask."""

import torch
from torch import Tensor, nn

from torch_ref.networks.layers import Convolution, leaky_relu, resize, unit_range
from torch_ref.precision import widened
from ugpl.config.schema import Architecture


class Discriminator(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.discriminator
        self.conv1 = Convolution(1, width, 3, stride=2, bias=True)
        self.conv2 = Convolution(width, 2 * width, 3, stride=2, bias=True)
        self.conv3 = Convolution(2 * width, 4 * width, 3, stride=2, bias=True)
        self.conv4 = Convolution(4 * width, 8 * width, 3, stride=2, bias=True)
        self.classifier = Convolution(8 * width, 1, 3, stride=2, bias=True)

    def forward(self, probability: Tensor) -> Tensor:
        """Return logits, at the input's size."""
        x = leaky_relu(self.conv1(probability))
        x = leaky_relu(self.conv2(x))
        x = leaky_relu(self.conv3(x))
        x = leaky_relu(self.conv4(x))
        return resize(widened(self.classifier(x)), probability, aligned=False)

    def predict(self, label: Tensor) -> Tensor:
        """Return Eq. 13's confidence, from a label in 0..255."""
        return torch.sigmoid(self.forward(unit_range(label)))
