"""The tracker learns by `dino`'s loss, on both of its logits."""

from mindspore import Tensor, ops

from ms_impl.losses import Losses
from ms_impl.networks.layers import pooled, unit_range
from ms_impl.networks.tracker import TrackerHead
from ms_impl.objectives.dino import map_loss
from ugpl.config.schema import Method


def crop_loss(head: TrackerHead, _: Method, mask: Tensor, *inputs: Tensor) -> Losses:
    coarse, fine = head(*inputs)
    mask = unit_range(mask)
    half = pooled(mask, 2)
    rough = map_loss(coarse, half, ops.ones_like(half))
    return (map_loss(fine, mask, ops.ones_like(mask)) + rough / 2,)
