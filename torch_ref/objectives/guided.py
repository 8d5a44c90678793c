"""The guided labeler minimises Eq. 7, with every pixel weighed alike."""

import torch
from torch import Tensor

from torch_ref import losses
from torch_ref.losses import Losses
from torch_ref.networks.guided import Refiner
from torch_ref.networks.layers import normalize, unit_range
from ugpl.config.schema import Method


def crop_loss(
    refiner: Refiner, method: Method, frame: Tensor, prior: Tensor, mask: Tensor
) -> Losses:
    logits, mask = refiner(normalize(frame), unit_range(prior)), unit_range(mask)
    return (losses.main_loss(logits, mask, torch.ones_like(mask), method),)
