"""DINOv2 is a vision transformer (Oquab and others, 2023). Tokens are [B, N, C]."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from torch_ref.networks.layers import Linear, normalize
from torch_ref.precision import widened
from ugpl.backends.constants import LAYER_NORM_EPSILON
from ugpl.config.schema import PATCH, Architecture


def layer_norm(channels: int) -> nn.LayerNorm:
    return nn.LayerNorm(channels, eps=LAYER_NORM_EPSILON)


def gelu(x: Tensor) -> Tensor:
    return functional.gelu(x)


def attend(packed: Tensor, heads: int) -> Tensor:
    """Compute self-attention. Each token holds its query, key and value, in that order."""
    batch, count, _ = packed.shape
    queries, keys, values = packed.reshape(batch, count, 3, heads, -1).permute(2, 0, 3, 1, 4)
    if packed.is_cpu and packed.dtype == torch.bfloat16:  # where the fused kernel is twice as slow
        mixed = (queries * keys.shape[3] ** -0.5 @ keys.mT).softmax(-1) @ values
    else:
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
    return mixed.transpose(1, 2).reshape(batch, count, -1)


def patches(picture: Tensor) -> Tensor:
    """Cut [B, 3, H, W] into one row for each patch."""
    batch, _, height, width = picture.shape
    cut = picture.reshape(batch, 3, height // PATCH, PATCH, width // PATCH, PATCH)
    return cut.permute(0, 2, 4, 1, 3, 5).reshape(batch, -1, 3 * PATCH * PATCH)


class TransformerBlock(nn.Module):
    """The sum that runs through the blocks stays in float32."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = layer_norm(width)
        self.qkv = Linear(width, 3 * width)
        self.out = Linear(width, width)
        self.norm2 = layer_norm(width)
        self.fc1 = Linear(width, hidden)
        self.fc2 = Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.out(attend(self.qkv(self.norm1(x)), self.heads))
        return x + self.fc2(gelu(self.fc1(self.norm2(x))))


class DinoV2(nn.Module):
    """It is never trained here, so its layer scales are folded into `out` and `fc2`."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, depth = architecture.trunk_width, architecture.trunk_depth
        self.taps = architecture.trunk_taps
        self.patch = Linear(3 * PATCH * PATCH, width)
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))  # with its position added
        self.positions = nn.Parameter(torch.zeros(1, architecture.grid**2, width))
        heads = architecture.trunk_heads
        blocks = [TransformerBlock(width, heads, 4 * width) for _ in range(depth)]
        self.blocks = nn.ModuleList(blocks)
        self.norm = layer_norm(
            width
        )  # without DINOv2's scales, which differ too widely to learn on

    def forward(self, frame: Tensor) -> Tensor:
        """Return the patches' tokens after three of the blocks, side by side, from 0..255."""
        x = widened(self.patch(patches(normalize(frame)))) + self.positions
        x = torch.cat([self.class_token.expand(x.shape[0], -1, -1), x], 1)
        tapped = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.taps:
                tapped.append(self.norm(x[:, 1:]))
        return torch.cat(tapped, 2)
