"""These are Eqs. 5-14. Maps are [B, 1, H, W], predictions are logits, and losses are means."""

import torch
from torch import Tensor
from torch.nn import functional

from ugpl.config.schema import Method

Losses = tuple[Tensor, ...]


def image_sum(x: Tensor) -> Tensor:
    return x.sum((1, 2, 3))


def bce(logits: Tensor, target: Tensor) -> Tensor:
    """Compute Eq. 8, for each pixel."""
    return functional.binary_cross_entropy_with_logits(logits, target, reduction="none")


def overlap(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Return each image's weighted IoU. The ones keep an empty mask finite."""
    probability = torch.sigmoid(logits)
    intersection = image_sum(weight * probability * target)
    union = image_sum(weight * (probability + target)) - intersection
    return (intersection + 1) / (union + 1)


def iou_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Compute Eq. 9, weighted."""
    return (1 - overlap(logits, target, weight)).mean()


def uncertainty_weight(aux_bce: Tensor, method: Method) -> Tensor:
    """Compute Eq. 6."""
    error = aux_bce.detach()
    if method.uncertainty_scaled:
        low, high = error.amin((1, 2, 3), keepdim=True), error.amax((1, 2, 3), keepdim=True)
        # Compared without dividing, since a flat loss has no range.
        uncertain = error - low > method.uncertainty_threshold * (high - low)
    else:
        uncertain = error > method.uncertainty_threshold
    return 1 + method.uncertainty_weight * uncertain.to(error.dtype)


def main_loss(logits: Tensor, target: Tensor, weight: Tensor, method: Method) -> Tensor:
    """Compute Eq. 7."""
    error = bce(logits, target)
    if method.weighted_bce:
        error = image_sum(weight * error) / image_sum(weight)
    return error.mean() + iou_loss(logits, target, weight)


def labeler_losses(
    aux: Tensor, main: Tensor, target: Tensor, method: Method
) -> tuple[Tensor, Tensor]:
    """Compute Eqs. 5 and 7, whose sum is the labeler's loss."""
    aux_bce = bce(aux, target)
    weight = uncertainty_weight(aux_bce, method)
    return method.aux_weight * aux_bce.mean(), main_loss(main, target, weight, method)


def discriminator_loss(
    on_prediction: Tensor, on_mask: Tensor, mask: Tensor, method: Method
) -> Tensor:
    """Compute Eq. 10."""
    if method.prediction_target == "mask":
        target = (mask == 1).to(mask.dtype)
    else:
        target = torch.zeros_like(mask)
    fake, real = bce(on_prediction, target), bce(on_mask, torch.ones_like(mask))
    return method.discriminator_weight * (fake.mean() + real.mean())


def streams_bce(logits: tuple[Tensor, Tensor, Tensor], target: Tensor, method: Method) -> Tensor:
    """Return the sum that Eqs. 11 and 13 share, for each pixel."""
    rgb, flow, fused = logits
    single = method.rgb_weight * bce(rgb, target) + method.flow_weight * bce(flow, target)
    return single + bce(fused, target)


def labelled_loss(logits: tuple[Tensor, Tensor, Tensor], mask: Tensor, method: Method) -> Tensor:
    """Compute Eq. 11."""
    return streams_bce(logits, mask, method).mean()


def adversarial_loss(on_prediction: Tensor) -> Tensor:
    """Compute Eq. 12."""
    return bce(on_prediction, torch.ones_like(on_prediction)).mean()


def unlabelled_loss(
    logits: tuple[Tensor, Tensor, Tensor], label: Tensor, on_label: Tensor, method: Method
) -> Tensor:
    """Compute Eq. 13. No gradient flows through the confidence."""
    if not method.noise_suppression:
        return streams_bce(logits, label, method).mean()
    confidence = torch.sigmoid(on_label).detach()
    return (confidence * streams_bce(logits, label, method)).mean()


def generator_loss(
    labelled: Tensor, adversarial: Tensor, unlabelled: Tensor, method: Method
) -> Tensor:
    """Compute Eq. 14."""
    return labelled + method.adversarial_weight * adversarial + unlabelled
