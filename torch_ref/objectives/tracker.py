"""The tracker learns by `dino`'s loss, on both of its logits."""

import torch
from torch import Tensor

from torch_ref.losses import Losses
from torch_ref.networks.layers import pooled, unit_range
from torch_ref.networks.tracker import TrackerHead
from torch_ref.objectives.dino import map_loss
from ugpl.config.schema import Method


def crop_loss(head: TrackerHead, _: Method, mask: Tensor, *inputs: Tensor) -> Losses:
    coarse, fine = head(*inputs)
    mask = unit_range(mask)
    half = pooled(mask, 2)
    rough = map_loss(coarse, half, torch.ones_like(half))
    return (map_loss(fine, mask, torch.ones_like(mask)) + rough / 2,)
