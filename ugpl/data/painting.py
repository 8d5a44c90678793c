"""This module makes pictures for people to look at."""

import io
from itertools import cycle

import cv2
import numpy as np
from PIL import Image

TINT = (255, 40, 110)
TINTS = (TINT, (0, 200, 255), (255, 220, 0), (60, 230, 60), (170, 90, 255), (255, 130, 0))
OPACITY = 0.5
THUMBNAIL = (320, 320)


def tinted(frame: np.ndarray, *greys: np.ndarray) -> np.ndarray:
    """Return the frame, coloured as strongly as each map is bright, in a tint for each."""
    frame = frame.copy()
    for grey, tint in zip(greys, cycle(TINTS)):
        x, y, width, height = cv2.boundingRect(grey)
        if width:
            box = np.s_[y : y + height, x : x + width]
            share = grey[box].astype(np.float32) * np.float32(OPACITY / 255)
            paint = np.tile(np.array(tint, np.uint8), (height, width, 1))
            frame[box] = cv2.blendLinear(paint, frame[box], share, 1 - share)
    return frame


def thumbnail(picture: np.ndarray) -> bytes:
    """Return a small copy in JPEG."""
    image, buffer = Image.fromarray(picture), io.BytesIO()
    image.thumbnail(THUMBNAIL)
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
