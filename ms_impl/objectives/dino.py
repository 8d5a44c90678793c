"""`dino`'s head learns by BCE and IoU. Eqs. 10 and 12-14 can add NS-GAN to that."""

from mindspore import Tensor, ops

from ms_impl import losses
from ms_impl.losses import Losses, image_sum
from ms_impl.networks.dino import DinoHead
from ms_impl.networks.discriminator import Discriminator
from ms_impl.networks.layers import pooled, resize, unit_range
from ugpl.config.schema import PATCH, Method

EDGE_WEIGHT = 6.0


def edge_weight(target: Tensor) -> Tensor:
    """Edges and thin parts count for more: they differ from the mean of their token's cell."""
    means = pooled(target, PATCH // 2)
    return 1 + EDGE_WEIGHT * (resize(means, target, aligned=False) - target).abs()


def map_loss(logits: Tensor, target: Tensor, trust: Tensor) -> Tensor:
    """Return BCE and IoU loss. An image that is trusted less counts for less in both."""
    weight, share = (
        trust * edge_weight(target),
        image_sum(trust) / (trust.shape[2] * trust.shape[3]),
    )
    missed = 1 - losses.overlap(logits, target, weight)
    return (weight * losses.bce(logits, target)).mean() + (share * missed).mean()


def label_weight(logits: Tensor, label: Tensor, method: Method) -> Tensor:
    """Return how far each pixel of a pseudo label is trusted. No gradient flows through it."""
    ones = ops.ones_like(label)
    if method.label_weight == "doubt":
        return (2 * label - 1) * (2 * label - 1)
    if method.label_weight == "agreement":
        agreement = ops.stop_gradient(losses.overlap(logits, label, ones))
        return agreement.reshape(-1, 1, 1, 1) * ones
    return ones


def still_loss(head: DinoHead, _: Method, *batch: Tensor) -> Losses:
    tokens, frame, motion, mask = batch
    logits = head(tokens, frame, motion)
    mask = resize(unit_range(mask), logits, aligned=False)
    return (map_loss(logits, mask, ops.ones_like(mask)),)


def video_loss(
    head: DinoHead, discriminator: Discriminator, method: Method, *batch: Tensor
) -> Losses:
    """Return Eq. 14 and its terms, and then what the discriminator learns from.

    The batch has three groups of tokens, frame, motion and target. The last has pseudo labels.
    They pass together, so that BatchNorm sees stills and frames as one.
    """
    logits = head(*[ops.cat([batch[i], batch[i + 4], batch[i + 8]]) for i in range(3)])
    mask = resize(unit_range(ops.cat([batch[3], batch[7]])), logits, aligned=False)
    label = resize(unit_range(batch[11]), logits, aligned=False)
    on_masks, on_labels = logits[: mask.shape[0]], logits[mask.shape[0] :]
    prediction = ops.sigmoid(on_masks)
    labelled = 2 * map_loss(on_masks, mask, ops.ones_like(mask))  # for two groups
    adversarial = losses.adversarial_loss(discriminator(prediction))
    weight = label_weight(on_labels, label, method)
    if method.noise_suppression:
        weight = weight * ops.stop_gradient(ops.sigmoid(discriminator(label)))
    pseudo = map_loss(on_labels, label, weight)
    total = losses.generator_loss(labelled, adversarial, pseudo, method)
    return total, labelled, adversarial, pseudo, prediction, mask
