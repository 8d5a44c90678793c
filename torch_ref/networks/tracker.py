"""The `tracker` labeler matches a frame's DINOv2 tokens against those of masked frames.

It is CFGMM without learned weights, followed by `dino`'s head and a stage at full resolution.
"""

import torch
from torch import Tensor, nn

from torch_ref.networks.cfgmm import pixels
from torch_ref.networks.dino import GAIN, DinoHead, unfolded
from torch_ref.networks.dinov2 import DinoV2
from torch_ref.networks.layers import Block, Convolution, normalize, pooled, resize, unit_range
from torch_ref.precision import widened
from ugpl.config.schema import PATCH, Architecture

TEMPERATURE = 0.02
SPREAD = 4.0  # on differences of cosines, which brings them to about -1..1


def squashed(x: Tensor) -> Tensor:
    return torch.tanh(x)


def evidence(tokens: Tensor, keys: Tensor, shares: Tensor) -> Tensor:
    """Return [B, 3, N]: the keys' vote, the object's lead over the background, and its best match.

    `shares` is [B, 1, keys], and says how much of each key is the object.
    """
    # Normalised tokens all have one length. Scaled first, the product stays within float16.
    cosines = (widened(tokens) / tokens.shape[2]) @ widened(keys).transpose(1, 2)
    vote = ((cosines / TEMPERATURE).softmax(-1) * shares).sum(2)
    inside, outside = (cosines + shares - 1).amax(2), (cosines - shares).amax(2)
    lead, best = squashed(SPREAD * (inside - outside)), squashed(SPREAD * (inside - 0.6))
    return torch.stack([vote, lead, best], 1)


class TrackerHead(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        thin = architecture.head_width // 12
        self.coarse = DinoHead(architecture)
        self.edges = nn.Sequential(Block(5, thin, 3, stride=2), Block(thin, thin, 3, 2))
        self.logit = Convolution(thin, 4, 3)

    def forward(
        self, tokens: Tensor, frame: Tensor, prior: Tensor, *references: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return logits at half of the frame's side, and at the whole.

        The references are tokens and a mask in turn: of two masked frames, and of the frame before.
        """
        batch, _, height, width = frame.shape
        prior = unit_range(prior)
        shares = [pooled(unit_range(references[i]), PATCH).reshape(batch, 1, -1) for i in (1, 3, 5)]
        keys = torch.cat([references[0], references[2]], 1)
        masked = evidence(tokens, keys, torch.cat([shares[0], shares[1]], 2))
        recent = evidence(tokens, references[4], shares[2])
        # In this order, the prior and the masks' vote stand where `dino` reads speed.
        found = torch.cat([recent[:, :2], masked[:, 1:], masked[:, :1]], 1)
        small = resize(
            pooled(prior, 2), prior[:, :, : 4 * height // PATCH, : 4 * width // PATCH], False
        )
        found = resize(found.reshape(batch, 5, height // PATCH, width // PATCH), small, False)
        hints = torch.cat([found[:, :4], small, found[:, 4:]], 1)
        coarse = self.coarse(tokens, frame, 128 + 64 * hints)
        rough = resize(coarse, frame, aligned=False)
        seen = torch.cat([normalize(frame), 2 * prior - 1, squashed(rough / GAIN)], 1)
        return coarse, rough + GAIN * unfolded(pixels(widened(self.logit(self.edges(seen)))), frame)


class Tracker(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.trunk = DinoV2(architecture)
        self.head = TrackerHead(architecture)

    def forward(self, frame: Tensor, prior: Tensor, reference: Tensor, mask: Tensor) -> Tensor:
        keys = self.trunk(reference)
        return self.head(self.trunk(frame), frame, prior, keys, mask, keys, mask, keys, mask)[1]

    def predict(self, frame: Tensor, prior: Tensor, reference: Tensor, mask: Tensor) -> Tensor:
        """Return probabilities, from one masked frame and pixels in 0..255."""
        return torch.sigmoid(self.forward(frame, prior, reference, mask))

    def encode(self, frame: Tensor) -> Tensor:
        return self.trunk(frame)

    def label(self, tokens: Tensor, frame: Tensor, prior: Tensor, *references: Tensor) -> Tensor:
        """Return logits, from frames that are encoded already."""
        return self.head(tokens, frame, prior, *references)[1]
