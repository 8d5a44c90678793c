"""PySODMetrics computes one frame's measures."""

import warnings

import numpy as np
import py_sod_metrics
from py_sod_metrics.utils import prepare_data

from ugpl.evaluation.scores import FrameScore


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


def score_frame(grey: np.ndarray, mask: np.ndarray) -> FrameScore:
    """Score a map against its mask, both uint8. The map is scaled to 0..1 by its own range."""
    scaled, truth = prepare_data(grey, mask)
    alignment = py_sod_metrics.Emeasure()
    alignment.step(scaled, truth, normalize=False)
    precision, recall, f = _F.cal_pr(scaled, truth)
    weighted = py_sod_metrics.WeightedFmeasure().cal_wfm(scaled, truth) if truth.any() else 0
    return FrameScore(
        s=float(_Structure().cal_sm(scaled, truth)),
        mae=float(np.abs(scaled - truth).mean()),
        weighted_f=float(weighted),
        precision=precision,
        recall=recall,
        f=f,
        e=np.minimum(alignment.changeable_ems[0], 1),  # it divides by one pixel too few
    )
