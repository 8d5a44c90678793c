"""In prediction a BatchNorm is a scale and a shift, which the convolution before it can apply."""

import numpy as np

from ugpl.backends.constants import BATCH_NORM_EPSILON
from ugpl.backends.protocol import STATISTICS, Norms
from ugpl.formats.tensors import Weights

Biases = dict[tuple[str, str], np.ndarray]  # by the convolution's name and its BatchNorm's


def folded(weights: Weights, norms: Norms) -> tuple[Weights, Biases]:
    """Return the weights with their convolutions scaled, and a bias in place of each BatchNorm."""
    scaled, biases = dict(weights), {}
    for norm, convolutions in norms.items():
        paths = [norm[: norm.rfind(".") + 1] + name for name in convolutions]
        if not paths or any(f"{path}.bias" in weights for path in paths):
            continue
        gamma, beta, mean, variance = (
            weights[f"{norm}.{leaf}"].astype(np.float64) for leaf in ("weight", "bias", *STATISTICS)
        )
        scale = gamma / np.sqrt(variance + BATCH_NORM_EPSILON)
        for name in (f"{path}.weight" for path in paths):
            scaled[name] = weights[name] * scale.astype(np.float32)[:, None, None, None]
        biases[paths[0], norm] = (beta - mean * scale).astype(np.float32)
    return scaled, biases
