"""HLG and PQ pictures (ITU-R BT.2100) become ordinary 8-bit BT.709, which the networks know."""

from functools import cache

import cv2
import numpy as np

PQ, HLG, BT2020 = 16, 18, 9  # as ITU-T H.273 numbers transfer curves and primaries
WHITE = 203  # cd/m², of white paper in an HDR picture (ITU-R BT.2408)
HLG_PEAK, HLG_GAMMA = 1000, 1.2
KNEE = 0.75  # of white: light above this is compressed, so that highlights keep their shape
LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
LEVELS = np.linspace(0, 1, 2**16)


def tone_mapped(signal: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """Turn uint16 RGB into uint8 RGB."""
    light = _light(transfer).take(signal)
    if transfer == HLG:
        light *= cv2.pow(cv2.transform(light, LUMINANCE), HLG_GAMMA - 1)[..., None] * (
            HLG_PEAK / WHITE
        )
    if primaries == BT2020:
        light = cv2.transform(light, TO_BT709)
    # One gain for all three channels keeps the hue.
    peak = np.maximum.reduce(cv2.split(light)).clip(KNEE)
    shown = KNEE + (1 - KNEE) * (peak - KNEE) / (peak + 1 - 2 * KNEE)
    light *= (shown / peak * (len(LEVELS) - 1))[..., None]
    return _greys().take(light.clip(0, len(LEVELS) - 1, out=light).astype(np.uint16))


@cache
def _light(transfer: int) -> np.ndarray:
    """Return each 16-bit level's light: HLG's in the scene, or PQ's on the screen over white's."""
    signal = (LEVELS * 257 / 256).clip(max=1)  # FFmpeg's full scale in 16 bits is 255 x 256
    if transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)
    root = signal ** (32 / 2523)
    ratio = (root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)
    return (ratio ** (8192 / 1305) * 10_000 / WHITE).astype(np.float32)


@cache
def _greys() -> np.ndarray:
    return np.rint(255 * LEVELS ** (1 / 2.4)).astype(np.uint8)  # ITU-R BT.1886
