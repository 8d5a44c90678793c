"""The `dino` saliency network is a small head on a frozen DINOv2's tokens."""

import torch
from torch import Tensor, nn

from torch_ref.networks.cfgmm import pixels
from torch_ref.networks.dinov2 import DinoV2, TransformerBlock, layer_norm
from torch_ref.networks.layers import Block, Convolution, Linear, normalize, resize, unit_range
from torch_ref.precision import matched, widened
from ugpl.config.schema import Architecture

GAIN = 4.0  # on the logit, so that a short training can make it sure


def unfolded(tokens: Tensor, like: Tensor) -> Tensor:
    """Spread each token over 2 x 2 pixels, to [B, C / 4, H, W] at the size of `like`."""
    batch, _, height, width = like.shape
    cells = tokens.reshape(batch, height // 2, width // 2, 2, 2, -1)
    return cells.transpose(2, 3).reshape(batch, height, width, -1).permute(0, 3, 1, 2)


class Decoder(nn.Module):
    """It enlarges the tokens' features, and fits them to the picture's edges."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem2 = Block(3, width, 3, stride=2)
        self.stem4 = Block(width, 2 * width, 3, stride=2)
        self.stride7 = nn.Sequential(Block(5 * width, 4 * width, 3), Block(4 * width, 2 * width, 3))
        self.stride4 = nn.Sequential(Block(4 * width, 2 * width, 3), Block(2 * width, width, 3))
        self.stride2 = Block(2 * width, width, 3)
        self.coarse = Convolution(2 * width, 1, 1, bias=True)
        self.logit = Convolution(width, 1, 1)

    def forward(self, features: Tensor, picture: Tensor) -> Tensor:
        stem2 = self.stem2(picture)
        stem4 = self.stem4(stem2)
        stride7 = self.stride7(features)
        x = self.stride4(torch.cat([resize(stride7, stem4, aligned=False), stem4], 1))
        x = self.stride2(torch.cat([resize(x, stem2, aligned=False), stem2], 1))
        coarse = resize(widened(self.coarse(stride7)), x, aligned=False)
        return GAIN * (coarse + widened(self.logit(x)))


class DinoHead(nn.Module):
    """It learns no positions, since the tokens carry theirs. So it runs at any size."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, thin = architecture.head_width, architecture.head_width // 12
        self.project = Linear(3 * architecture.trunk_width, width)
        self.motion2 = Block(6, thin, 3, stride=2)
        self.motion4 = Block(thin, 2 * thin, 3, stride=2)
        self.embed = Convolution(2 * thin, width, 3)
        depth = architecture.head_depth
        blocks = [TransformerBlock(width, width // 64, 2 * width) for _ in range(depth)]
        self.blocks = nn.Sequential(*blocks)
        self.norm = layer_norm(width)
        self.expand = Linear(width, 4 * 4 * thin)
        self.decoder = Decoder(thin)

    def forward(self, tokens: Tensor, frame: Tensor, motion: Tensor) -> Tensor:
        """Return logits, at half of the frame's side. The frame and the motion are in 0..255."""
        moving = self.motion2(4 * unit_range(motion) - 2)
        x = widened(self.project(tokens)) + widened(pixels(self.embed(self.motion4(moving))))
        features = unfolded(self.expand(self.norm(self.blocks(x))), moving)
        return self.decoder(torch.cat([matched(features, moving), moving], 1), normalize(frame))


class DinoSaliency(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.trunk = DinoV2(architecture)
        self.head = DinoHead(architecture)

    def forward(self, frame: Tensor, motion: Tensor) -> Tensor:
        return self.head(self.trunk(frame), frame, motion)

    def predict(self, frame: Tensor, motion: Tensor) -> Tensor:
        """Return probabilities for one look."""
        return torch.sigmoid(self.forward(frame, motion))
