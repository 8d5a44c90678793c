"""Pre-training minimises one stream's BCE on still images."""

from torch import Tensor

from torch_ref import losses
from torch_ref.losses import Losses
from torch_ref.networks.layers import normalize, unit_range
from torch_ref.networks.two_stream import Stream
from ugpl.config.schema import Method


def still_loss(stream: Stream, method: Method, still: Tensor, mask: Tensor) -> Losses:
    return (losses.bce(stream(normalize(still)), unit_range(mask)).mean(),)
