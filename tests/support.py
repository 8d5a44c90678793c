"""Helpers that several test files share."""

import contextlib
import io
import json
import re
from pathlib import Path

import av
import numpy as np
from PIL import Image

from ugpl.backends.trainer import Trainer
from ugpl.backends.trial import random_weights
from ugpl.cli import main
from ugpl.data.checks import checked
from ugpl.data.diagnostics import strictly
from ugpl.data.layouts import find_dataset
from ugpl.formats.log import read_rows
from ugpl.formats.tensors import read_safetensors

ROOT = Path(__file__).parents[1]
SHORT = ["--pretrain.steps", "2", "--labeler.steps", "3", "--saliency.steps", "3"]
QUICK = ["--model", "tiny", "--backend", "torch", "--device", "cpu", *SHORT]


HIDING = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = classmethod(lambda _, name, *x: None if name == {!r} else find(name, *x))
"""


def call(arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return code, out.getvalue(), err.getvalue()


def run(*arguments):
    """Run a command that must succeed. Returns its standard output and standard error."""
    code, out, err = call(arguments)
    assert code == 0, err
    return out, err


def refused(*arguments):
    """Run a command that must fail with a one-line message. Returns the message."""
    code, _, err = call(arguments)
    assert code == 1, err
    message = err.splitlines()[-1]
    assert message.startswith("ugpl: "), err
    return message


def train_command(data, out, *more):
    places = ("--data", data, "--stills", data / "stills", "--out", out)
    return ("train", *places, "--every", 3, *QUICK, *more)


def results(folder):
    return {k: x for k, x in contents(folder).items() if re.search(r"safetensors$|/.*png$", k)}


def unscored(folder):
    """The results, with each checkpoint's tensors and all of its metadata but its scores."""
    found = results(folder)
    for name in (x for x in found if x.endswith(".safetensors")):
        tensors, metadata = read_safetensors(folder / name)
        stated = json.loads(metadata["ugpl"])
        stated["history"] = [x | {"scores": {}} for x in stated["history"]]
        found[name] = stated, {key: x.tobytes() for key, x in tensors.items()}
    return found


def rows(folder):
    return read_rows(folder / "metrics.jsonl")


def as_version_1(run_folder):
    """Leave a run's record with only what format version 1 had."""
    record = json.loads((run_folder / "run.json").read_bytes())
    kept = {key: record[key] for key in ("identity", "data", "parts", "footage")}
    (run_folder / "run.json").write_text(json.dumps(kept | {"format_version": 1}))


def trainer_of(backend, config, stage):
    return Trainer(backend, config, stage, random_weights(backend, config, stage))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def visible(folder):
    """Without the lock and the record that a folder of outputs has."""
    return {name: x for name, x in contents(folder).items() if not name.startswith(".")}


def save(path, picture, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(path, **options)
    return path


def load(path, mode=None):
    with Image.open(path) as image:
        return np.asarray(image.convert(mode) if mode else image)


def disc(width=64, height=48, x=24, y=20, radius=12):
    down, across = np.mgrid[:height, :width]
    return np.where(np.hypot(down - y, across - x) < radius, 255, 0).astype(np.uint8)


def box(x):
    """400 white pixels of 96x64, which move one to the right in each frame."""
    mask = np.zeros((64, 96), np.uint8)
    mask[20:40, max(x + 5, 0) : max(x + 25, 0)] = 255
    return mask


def painted(mask, inside=(240, 200, 30), outside=(110, 110, 110)):
    return np.where(mask[..., None] > 0, inside, outside).astype(np.uint8)


def boxes(root, masks, clip="cat", length=31):
    """A dataset's video of `box`, and these pictures under these names as its masks."""
    save_video(root / f"videos/{clip}.mp4", [painted(box(i)) for i in range(length)], "libx264")
    for name, picture in masks.items():
        save(root / f"masks/{clip}/{name}{'' if '.' in name else '.png'}", picture)
    return root


def noise(width=64, height=48, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def save_video(path, frames, codec="mpeg4", rotation=0, hflip=False, rate=10, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuv420p"
        if rotation or hflip:
            stream.set_display_rotation(rotation, hflip=hflip)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


def make_clip(root, name, frames=("0", "1", "2"), masks=("0",), folders=("videos", "masks")):
    for stem in frames:
        save(root / folders[0] / name / f"{stem}.jpg", noise())
    for stem in masks:
        save(root / folders[1] / name / f"{stem}.png", disc())


def dataset(root):
    with strictly() as diagnostics:
        return find_dataset(root, diagnostics)


def read_through(root):
    """The dataset's clips, as training would get them."""
    with strictly() as diagnostics:
        return checked(find_dataset(root, diagnostics).all, diagnostics)


def relative_l2(value, expected):
    return np.linalg.norm(value.astype(np.float64) - expected) / np.linalg.norm(expected)


def pair_of(index):
    """Two squares, numbered 1 and 2, which move apart."""
    owners = np.zeros((96, 128), np.uint8)
    owners[10:34, 10 + index : 34 + index], owners[56:84, 80 - index : 108 - index] = 1, 2
    return owners


def two_objects(root, length=21, clip="pair"):
    """A dataset's video of `pair_of`, still without masks."""
    ground, frames = noise(16, 12).repeat(8, 0).repeat(8, 1) // 4, []
    for index in range(length):
        frames.append(ground.copy())
        for number, step in ((1, index), (2, -index)):
            texture = np.roll(noise(32, 24, number).repeat(4, 0).repeat(4, 1), step, 1) // 3 + 150
            np.copyto(frames[-1], texture, where=pair_of(index)[..., None] == number)
    save_video(root / f"videos/{clip}.mp4", frames, "libx264")
    return root


def in_palette(owners):
    image = Image.fromarray(owners)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()
