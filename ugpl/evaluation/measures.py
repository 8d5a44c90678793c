"""PySODMetrics computes one frame's measures, but for weighted F, where it is slow."""

import warnings

import cv2
import numpy as np
import py_sod_metrics
from py_sod_metrics.utils import prepare_data
from scipy.ndimage import distance_transform_edt

from ugpl.evaluation.scores import FrameScore

FARTHEST = 200  # pixels from the object, past which an error's importance is 2
_IMPORTANCE = 2 - np.exp2(np.sqrt(np.arange(FARTHEST**2 + 1)) / -5)  # by the squared distance


class _Structure(py_sod_metrics.Smeasure):
    def ssim(self, pred: np.ndarray, gt: np.ndarray) -> float:
        # An object in the last row or column leaves a quadrant empty, which would give NaN.
        return super().ssim(pred, gt) if pred.size else 0.0


with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # a notice of its successor, which is nothing to a user
    _F = py_sod_metrics.Fmeasure(beta=0.3)  # the library's name for beta squared


def structure(grey: np.ndarray, mask: np.ndarray) -> float:
    """Compute S alone, in a fraction of the time."""
    return float(_Structure().cal_sm(*prepare_data(grey, mask)))


def weighted_f(scaled: np.ndarray, truth: np.ndarray) -> float:
    """Compute the measure of Margolin and others (CVPR 2014), for a mask that is not empty.

    The blur reaches three pixels, so only the object's box needs each pixel's nearest neighbour.
    """
    left, top, width, height = cv2.boundingRect(truth.astype(np.uint8))
    box = np.s_[max(top - 3, 0) : top + height + 3, max(left - 3, 0) : left + width + 3]
    inside = truth[box]
    nearest = distance_transform_edt(~inside, return_distances=False, return_indices=True)
    misses = 1 - scaled[box][tuple(nearest)].astype(np.float64)
    blurred = cv2.GaussianBlur(misses, (7, 7), 5, borderType=cv2.BORDER_CONSTANT)
    missed = np.minimum(misses, blurred)[inside]
    distance = cv2.distanceTransform((~truth).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # OpenCV's last digit varies from call to call, but a distance's square is a whole number.
    squares = np.rint(np.square(distance[~truth].clip(max=FARTHEST))).astype(np.int32)
    extra = (scaled[~truth] * _IMPORTANCE[squares]).sum()
    found, tiny = missed.size - missed.sum(), np.spacing(1)
    recall, precision = found / missed.size, found / (found + extra + tiny)
    return 2 * recall * precision / (recall + precision + tiny)


def score_frame(grey: np.ndarray, mask: np.ndarray) -> FrameScore:
    """Score a map against its mask, both uint8. The map is scaled to 0..1 by its own range."""
    scaled, truth = prepare_data(grey, mask)
    alignment = py_sod_metrics.Emeasure()
    alignment.step(scaled, truth, normalize=False)
    precision, recall, f = _F.cal_pr(scaled, truth)
    weighted = weighted_f(scaled, truth) if truth.any() else 0
    return FrameScore(
        s=float(_Structure().cal_sm(scaled, truth)),
        mae=float(np.abs(scaled - truth).mean()),
        weighted_f=float(weighted),
        precision=precision,
        recall=recall,
        f=f,
        e=np.minimum(alignment.changeable_ems[0], 1),  # it divides by one pixel too few
    )
