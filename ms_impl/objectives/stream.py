"""Pre-training minimises one stream's BCE on still images."""

from mindspore import Tensor

from ms_impl import losses
from ms_impl.losses import Losses
from ms_impl.networks.layers import normalize, unit_range
from ms_impl.networks.two_stream import Stream
from ugpl.config.schema import Method


def still_loss(stream: Stream, method: Method, still: Tensor, mask: Tensor) -> Losses:
    return (losses.bce(stream(normalize(still)), unit_range(mask)).mean(),)
