"""The Cross-Frame Global Matching Module computes Eqs. 1-3."""

import torch
from torch import Tensor, nn

from torch_ref.networks.layers import Convolution
from torch_ref.precision import matched, widened
from ugpl.backends.constants import AFFINITY_SCALE, MOST_AFFINITIES
from ugpl.config.schema import Method


def pixels(features: Tensor) -> Tensor:
    """Reshape [B, C, H, W] to [B, pixels, C]."""
    return features.flatten(2).transpose(1, 2)


def warp(keys: Tensor, values: Tensor, queries: Tensor, most: int = MOST_AFFINITIES) -> Tensor:
    """Compute Eqs. 2-3. Each argument is [B, pixels, C], and only the queries are the frame's."""
    keys, queries, warped = keys / AFFINITY_SCALE, queries / AFFINITY_SCALE, []
    for part in queries.split(max(most // keys.shape[1], 1), 1):
        affinity = part @ keys.transpose(1, 2) * AFFINITY_SCALE**2  # [B, its pixels, the keys]
        warped.append(affinity.softmax(-1) @ values)
    return torch.cat(warped, 1) if len(warped) > 1 else warped[0]


class CFGMM(nn.Module):
    def __init__(self, width: int, method: Method) -> None:
        super().__init__()
        self.mask_keys, self.mask_values = method.masked == "keys", method.masked == "values"
        self.project = nn.Linear(width, width, bias=False)  # the transpose of Eq. 1's W
        self.gate = Convolution(width, 1, 1) if method.gate else None

    def forward(self, reference: Tensor, mask: Tensor, frame: Tensor) -> Tensor:
        """Return the reference's features, warped to the frame. The mask is at the input's size."""
        reference, queries = widened(reference), widened(frame)  # Eq. 2 is unscaled
        masked = reference * mask[:, :, ::8, ::8]
        keys = masked if self.mask_keys else reference
        values = masked if self.mask_values else reference
        warped = warp(self.project(pixels(keys)), pixels(values), pixels(queries))
        warped = warped.transpose(1, 2).reshape(frame.shape)
        warped = matched(warped, frame)
        if self.gate is not None:
            warped = warped * torch.sigmoid(self.gate(warped))
        return warped
