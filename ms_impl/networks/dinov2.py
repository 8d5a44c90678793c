"""DINOv2 is a vision transformer (Oquab and others, 2023). Tokens are [B, N, C]."""

import numpy as np
from mindspore import Parameter, Tensor, nn, ops

from ms_impl.networks.layers import Linear, normalize
from ms_impl.precision import matched, widened
from ugpl.backends.constants import LAYER_NORM_EPSILON
from ugpl.config.schema import PATCH, Architecture


def layer_norm(channels: int) -> nn.LayerNorm:
    return nn.LayerNorm((channels,), epsilon=LAYER_NORM_EPSILON)


def gelu(x: Tensor) -> Tensor:
    return ops.gelu(x, "none")  # nn.GELU is the tanh form


def attend(packed: Tensor, heads: int) -> Tensor:
    """Compute self-attention. Each token holds its query, key and value, in that order."""
    batch, count, _ = packed.shape
    parts = packed.reshape(batch, count, 3 * heads, -1).transpose(0, 2, 1, 3)
    queries, keys, values = ops.split(parts, heads, 1)
    # Scaled first, so that the product stays within float16.
    affinity = ops.BatchMatMul(transpose_b=True)(queries * parts.shape[3] ** -0.5, keys)
    mixed = ops.BatchMatMul()(matched(ops.softmax(widened(affinity), -1), values), values)
    return mixed.transpose(0, 2, 1, 3).reshape(batch, count, -1)


def patches(picture: Tensor) -> Tensor:
    """Cut [B, 3, H, W] into one row for each patch."""
    batch, _, height, width = picture.shape
    cut = picture.reshape(batch, 3, height // PATCH, PATCH, width // PATCH, PATCH)
    return cut.transpose(0, 2, 4, 1, 3, 5).reshape(batch, -1, 3 * PATCH * PATCH)


class TransformerBlock(nn.Cell):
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

    def construct(self, x: Tensor) -> Tensor:
        x = x + matched(self.out(attend(self.qkv(self.norm1(x)), self.heads)), x)
        return x + matched(self.fc2(gelu(self.fc1(self.norm2(x)))), x)


class DinoV2(nn.Cell):
    """It is never trained here, so its layer scales are folded into `out` and `fc2`."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, depth = architecture.trunk_width, architecture.trunk_depth
        self.taps = architecture.trunk_taps
        self.patch = Linear(3 * PATCH * PATCH, width)
        self.class_token = Parameter(np.zeros((1, 1, width), np.float32))  # with its position added
        self.positions = Parameter(np.zeros((1, architecture.grid**2, width), np.float32))
        heads = architecture.trunk_heads
        blocks = [TransformerBlock(width, heads, 4 * width) for _ in range(depth)]
        self.blocks = nn.CellList(blocks)
        self.norm = layer_norm(
            width
        )  # without DINOv2's scales, which differ too widely to learn on

    def construct(self, frame: Tensor) -> Tensor:
        """Return the patches' tokens after three of the blocks, side by side, from 0..255."""
        x = widened(self.patch(patches(normalize(frame)))) + self.positions
        x = ops.cat([ops.tile(self.class_token, (x.shape[0], 1, 1)), x], 1)
        tapped = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.taps:
                tapped.append(self.norm(x[:, 1:]))
        return ops.cat(tapped, 2)
