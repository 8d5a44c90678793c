"""This module makes pictures for people to look at."""

import io

import cv2
import numpy as np
from PIL import Image

TINT = (255, 40, 110)
OPACITY = 0.5
THUMBNAIL = (320, 320)


def tinted(frame: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Return the frame, coloured as strongly as the map is bright."""
    share = grey.astype(np.float32) * np.float32(OPACITY / 255)
    paint = np.tile(np.array(TINT, np.uint8), (*grey.shape, 1))
    return cv2.blendLinear(paint, frame, share, 1 - share)


def thumbnail(picture: np.ndarray) -> bytes:
    """Return a small copy in JPEG."""
    image, buffer = Image.fromarray(picture), io.BytesIO()
    image.thumbnail(THUMBNAIL)
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
