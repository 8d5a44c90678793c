"""The paper's labeler minimises the sum of Eqs. 5 and 7."""

from torch import Tensor

from torch_ref import losses
from torch_ref.losses import Losses
from torch_ref.networks.layers import normalize, unit_range
from torch_ref.networks.matching import Labeler
from ugpl.config.schema import Method


def video_loss(
    labeler: Labeler, method: Method, reference: Tensor, given: Tensor, frame: Tensor, mask: Tensor
) -> Losses:
    """`given` is the reference's mask, and `mask` is the frame's."""
    aux, main = labeler(normalize(reference), unit_range(given), normalize(frame))
    aux_loss, main_loss = losses.labeler_losses(aux, main, unit_range(mask), method)
    return aux_loss + main_loss, aux_loss, main_loss


def still_loss(labeler: Labeler, method: Method, still: Tensor, mask: Tensor) -> Losses:
    """The image is its own reference. The auxiliary head runs, and moves its statistics."""
    still, mask = normalize(still), unit_range(mask)
    return (losses.bce(labeler(still, mask, still)[1], mask).mean(),)
