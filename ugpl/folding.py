"""In prediction a BatchNorm is a scale and a shift, which its convolution can take over."""

import re

import numpy as np

from ugpl.backend import BATCH_NORM_EPSILON, Weights

Biases = dict[tuple[str, str], np.ndarray]  # by the convolution's name and its BatchNorm's

# The refiner's first BatchNorm follows the sum of two convolutions.
ADDED = {"resnet.bn1": ("resnet.prior",)}


def folded(weights: Weights) -> tuple[Weights, Biases]:
    """The weights with each convolution scaled, and the bias that replaces each BatchNorm."""
    scaled, biases = dict(weights), {}
    for norm in (x.removesuffix(".running_var") for x in weights if x.endswith(".running_var")):
        gamma, beta, mean, variance = (
            weights[f"{norm}.{leaf}"].astype(np.float64)
            for leaf in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gamma / np.sqrt(variance + BATCH_NORM_EPSILON)
        convolution = re.sub(r"bn(\d?)$", r"conv\1", norm.replace("downsample.1", "downsample.0"))
        for name in (f"{x}.weight" for x in (convolution, *ADDED.get(norm, ()))):
            scaled[name] = weights[name] * scale.astype(np.float32)[:, None, None, None]
        biases[convolution, norm] = (beta - mean * scale).astype(np.float32)
    return scaled, biases
