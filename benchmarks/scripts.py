"""A user would write these in place of ugpl's commands. Each imports no more than it needs."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

FRAMES = """
import cv2, itertools, os
os.mkdir("plain-frames")
video = cv2.VideoCapture("data/videos/clip.mp4")
for n in itertools.takewhile(lambda _: video.grab(), itertools.count()):
    if n % 10 == 0:
        cv2.imwrite(f"plain-frames/{n:05d}.png", video.retrieve()[1])
"""
CUTOUTS = """
import cv2, numpy, os
os.mkdir("plain-cutouts")
video = cv2.VideoCapture("data/videos/clip.mp4")
for name in sorted(os.listdir("soft/clip")):
    alpha = cv2.imread(f"soft/clip/{name}", 0)
    cv2.imwrite(f"plain-cutouts/{name}", numpy.dstack([video.read()[1], alpha]))
"""
EVALUATE = """
import cv2, os, py_sod_metrics as sod
measures = [sod.Smeasure(), sod.Fmeasure(), sod.MAE(), sod.Emeasure(), sod.WeightedFmeasure()]
for sequence in os.listdir("truth"):
    for name in sorted(os.listdir(f"truth/{sequence}"))[1:-1]:
        pair = [cv2.imread(f"{x}/{sequence}/{name}", 0) for x in ("soft", "truth")]
        for measure in measures:
            measure.step(*pair)
[measure.get_results() for measure in measures]
"""
COMPARE = """
import numpy, os, PIL.Image
for name in os.listdir("soft/clip"):
    one, other = (numpy.array(PIL.Image.open(f"{x}/clip/{name}"), int) for x in ("soft", "softer"))
    print(name, abs(one - other).max(), abs(one - other).mean())
"""
INSPECT = """
import safetensors
print(safetensors.safe_open("model.safetensors", "np").metadata())
"""
CONVERT = """
import safetensors.torch, torch
torch.save(safetensors.torch.load_file("model.safetensors"), "plain.pth")
"""


def read_frames(path: Path) -> list[np.ndarray]:
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
    return frames


def score(maps: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> list[dict]:
    import py_sod_metrics as sod

    measures = [sod.Smeasure(), sod.Fmeasure(), sod.MAE(), sod.Emeasure(), sod.WeightedFmeasure()]
    for pair in zip(maps, masks, strict=True):
        for measure in measures:
            measure.step(*pair)
    return [measure.get_results() for measure in measures]
