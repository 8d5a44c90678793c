"""The Cross-Frame Global Matching Module computes Eqs. 1-3."""

from mindspore import Tensor, nn, ops

from ms_impl.networks.layers import Convolution
from ms_impl.precision import matched, widened
from ugpl.backends.constants import AFFINITY_SCALE, MOST_AFFINITIES
from ugpl.config.schema import Method


def pixels(features: Tensor) -> Tensor:
    """Reshape [B, C, H, W] to [B, pixels, C]."""
    return features.reshape(features.shape[0], features.shape[1], -1).transpose(0, 2, 1)


def warp(keys: Tensor, values: Tensor, queries: Tensor, most: int = MOST_AFFINITIES) -> Tensor:
    """Compute Eqs. 2-3. Each argument is [B, pixels, C], and only the queries are the frame's."""
    keys, queries = keys / AFFINITY_SCALE, queries / AFFINITY_SCALE
    rows, warped = max(most // keys.shape[1], 1), []
    # The compiler prints a page of warnings over a split or a join of one piece.
    for part in ops.split(queries, rows, 1) if rows < queries.shape[1] else (queries,):
        affinity = ops.BatchMatMul(transpose_b=True)(part, keys) * AFFINITY_SCALE**2
        warped.append(ops.BatchMatMul()(ops.softmax(affinity, -1), values))
    return ops.cat(warped, 1) if len(warped) > 1 else warped[0]


class CFGMM(nn.Cell):
    def __init__(self, width: int, method: Method) -> None:
        super().__init__()
        self.mask_keys, self.mask_values = method.masked == "keys", method.masked == "values"
        self.project = nn.Dense(width, width, has_bias=False)  # the transpose of Eq. 1's W
        self.gate = Convolution(width, 1, 1) if method.gate else None

    def construct(self, reference: Tensor, mask: Tensor, frame: Tensor) -> Tensor:
        """Return the reference's features, warped to the frame. The mask is at the input's size."""
        reference, queries = widened(reference), widened(frame)  # Eq. 2 is unscaled
        masked = reference * mask[:, :, ::8, ::8]
        keys = masked if self.mask_keys else reference
        values = masked if self.mask_values else reference
        warped = warp(self.project(pixels(keys)), pixels(values), pixels(queries))
        warped = warped.transpose(0, 2, 1).reshape(frame.shape)
        warped = matched(warped, frame)
        if self.gate is not None:
            warped = warped * ops.sigmoid(self.gate(warped))
        return warped
