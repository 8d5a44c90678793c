"""These compute CFGMM and the losses in NumPy float64, from the equations and not from a mirror.

They work on one image at a time. Their gradients are central differences.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ugpl.config.schema import Method

Array = np.ndarray
STEP = 1e-5  # less would drown in rounding, and more would cross Eq. 6's threshold


def sigmoid(x: Array) -> Array:
    return (1 + np.tanh(x / 2)) / 2


def cfgmm(
    reference: Array, mask: Array, frame: Array, *weights: Array, method: Method
) -> list[Array]:
    """Compute Eqs. 1-3 and the gate. The weights are in the order of their names: the gate's, then
    W.
    """
    warped = []
    for f_ref, y_ref, f in zip(reference, mask, frame, strict=True):
        plain = f_ref.reshape(len(f_ref), -1)  # channels x positions
        foreground = plain * y_ref[0, ::8, ::8].ravel()
        keys = foreground if method.masked == "keys" else plain
        values = foreground if method.masked == "values" else plain
        w = weights[-1].T  # a checkpoint holds the transpose
        affinity = keys.T @ w @ f.reshape(len(f), -1)  # Eq. 1: reference x frame
        share = np.exp(affinity) / np.exp(affinity).sum(0)  # Eq. 2: each column sums to 1
        result = values @ share  # Eq. 3
        if method.gate:
            result = result * sigmoid(weights[0].ravel() @ result)
        warped.append(result.reshape(f.shape))
    return [np.stack(warped)]


def cross_entropy(logits: Array, y: Array | float) -> Array:
    """Compute Eq. 8: -y log p - (1 - y) log(1 - p)."""
    return y * np.logaddexp(0, -logits) + (1 - y) * np.logaddexp(0, logits)


def uncertainty(loss: Array, method: Method) -> Array:
    """Compute Eq. 6, for one image."""
    if method.uncertainty_scaled:
        loss = (loss - loss.min()) / (np.ptp(loss) or 1)
    return np.where(loss > method.uncertainty_threshold, 1 + method.uncertainty_weight, 1.0)


def iou(logits: Array, y: Array, w: Array) -> float:
    """Compute Eq. 9, for one image."""
    p = sigmoid(logits)
    return 1 - (np.sum(w * p * y) + 1) / (np.sum(w * (p + y - p * y)) + 1)


def main(logits: Array, y: Array, w: Array, method: Method) -> float:
    """Compute Eq. 7, for one image."""
    bce = np.average(cross_entropy(logits, y), weights=w if method.weighted_bce else None)
    return bce + iou(logits, y, w)


def labeler(aux: Array, logits: Array, y: Array, method: Method) -> list[Array]:
    """Compute Eqs. 5 and 7."""
    weights = [uncertainty(loss, method) for loss in cross_entropy(aux, y)]
    aux_loss = method.aux_weight * cross_entropy(aux, y).mean()
    return [aux_loss, _over_images(main, (logits, y, weights), method)]


def discriminator(on_prediction: Array, on_mask: Array, y: Array, method: Method) -> list[Array]:
    """Compute Eq. 10."""
    wanted = np.where(y == 1, 1.0, 0.0) if method.prediction_target == "mask" else 0.0
    both = cross_entropy(on_prediction, wanted) + cross_entropy(on_mask, 1.0)
    return [method.discriminator_weight * both.mean()]


def streams(rgb: Array, flow: Array, fused: Array, y: Array, method: Method) -> Array:
    """Return the sum inside Eqs. 11 and 13."""
    terms = ((method.rgb_weight, rgb), (method.flow_weight, flow), (1, fused))
    return np.sum([share * cross_entropy(logits, y) for share, logits in terms], axis=0)


def unlabelled(*inputs: Array, method: Method) -> list[Array]:
    """Compute Eq. 13. The last input is the discriminator's opinion of the label."""
    rgb, flow, fused, y, on_label = inputs
    confidence = sigmoid(on_label) if method.noise_suppression else 1
    return [np.mean(confidence * streams(rgb, flow, fused, y, method))]


def _over_images(function: Callable[..., float], columns: Sequence, *constants: object) -> Array:
    return np.array([function(*image, *constants) for image in zip(*columns, strict=True)]).mean()


# Each takes the subject's inputs, then its weights, and gives the list of its results.
ORACLES: dict[str, Callable[..., list[Array]]] = {
    "cfgmm.CFGMM": cfgmm,
    "losses.bce": lambda logits, y, method: [cross_entropy(logits, y)],
    "losses.iou_loss": lambda *inputs, method: [_over_images(iou, inputs)],
    "losses.uncertainty_weight": lambda x, method: [np.stack([uncertainty(i, method) for i in x])],
    "losses.main_loss": lambda *inputs, method: [_over_images(main, inputs, method)],
    "losses.labeler_losses": labeler,
    "losses.discriminator_loss": discriminator,
    "losses.labelled_loss": lambda r, f, x, y, method: [streams(r, f, x, y, method).mean()],
    "losses.adversarial_loss": lambda logits, method: [-np.log(sigmoid(logits)).mean()],
    "losses.unlabelled_loss": unlabelled,
    "losses.generator_loss": lambda labelled, adversarial, pseudo, method: [
        labelled + pseudo + method.adversarial_weight * adversarial
    ],
}
# No gradient flows through Eq. 6's weight, nor through Eq. 13's confidence.
CONSTANT_INPUT = {"losses.uncertainty_weight": 0, "losses.unlabelled_loss": 4}


def gradient(results: Callable[[], list[Array]], x: Array, probe: Array) -> Array:
    """Differentiate the results' products with the probe. `x` is changed in place and put back."""
    slopes = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        middle = float(x[index])
        x[index] = middle + STEP
        above = results()
        x[index] = middle - STEP
        below = results()
        x[index] = middle
        for high, low in zip(above, below, strict=True):
            slopes[index] += np.ravel(high - low) @ probe[: np.size(high)] / (2 * STEP)
    return slopes
