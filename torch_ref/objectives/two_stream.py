"""In NS-GAN the generator minimises Eq. 14, and the discriminator Eq. 10."""

import torch
from torch import Tensor

from torch_ref import losses
from torch_ref.losses import Losses
from torch_ref.networks.discriminator import Discriminator
from torch_ref.networks.layers import normalize, unit_range
from torch_ref.networks.two_stream import Generator
from ugpl.config.schema import Method


def video_loss(
    generator: Generator, discriminator: Discriminator, method: Method, *batch: Tensor
) -> Losses:
    """Return Eq. 14 and its terms, and then what the discriminator learns from."""
    frame, flow, mask, unlabelled, unlabelled_flow, label = batch
    mask, label = unit_range(mask), unit_range(label)
    logits = generator(normalize(frame), normalize(flow))
    prediction = torch.sigmoid(logits[2])
    labelled = losses.labelled_loss(logits, mask, method)
    adversarial = losses.adversarial_loss(discriminator(prediction))
    logits = generator(normalize(unlabelled), normalize(unlabelled_flow))
    pseudo = losses.unlabelled_loss(logits, label, discriminator(label), method)
    total = losses.generator_loss(labelled, adversarial, pseudo, method)
    return total, labelled, adversarial, pseudo, prediction, mask


def adversary_loss(
    _: Generator, discriminator: Discriminator, method: Method, prediction: Tensor, mask: Tensor
) -> Losses:
    on_prediction, on_mask = discriminator(prediction), discriminator(mask)
    return (losses.discriminator_loss(on_prediction, on_mask, mask, method),)


def still_loss(generator: Generator, _: Discriminator, method: Method, *batch: Tensor) -> Losses:
    still, mask, second, second_mask = batch
    first_bce = losses.bce(generator.rgb(normalize(still)), unit_range(mask))
    second_bce = losses.bce(generator.rgb(normalize(second)), unit_range(second_mask))
    return (method.still_weight * (first_bce.mean() + second_bce.mean()),)
