"""The guided labeler minimises Eq. 7, with every pixel weighed alike."""

from mindspore import Tensor, ops

from ms_impl import losses
from ms_impl.losses import Losses
from ms_impl.networks.guided import Refiner
from ms_impl.networks.layers import normalize, unit_range
from ugpl.config.schema import Method


def crop_loss(
    refiner: Refiner, method: Method, frame: Tensor, prior: Tensor, mask: Tensor
) -> Losses:
    logits, mask = refiner(normalize(frame), unit_range(prior)), unit_range(mask)
    return (losses.main_loss(logits, mask, ops.ones_like(mask), method),)
