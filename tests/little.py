"""These make a small trunk of random weights, and a tracker on it."""

import numpy as np
from safetensors.numpy import save_file

from ugpl.backends.opening import open_backend
from ugpl.backends.trial import random_weights
from ugpl.models.registry import SPECS, checkpoint_of
from ugpl.training.settings import make_config
from weights_convert.dinov2 import published_shapes

SIZES = {"trunk_size": 56, "trunk_width": 64, "trunk_depth": 3, "head_width": 64, "head_depth": 1}
SIZES |= {"training_size": 42, "size": 64, "stem": 8, "width": 16, "discriminator": 4}
SETTINGS = {f"architecture.{name}": x for name, x in SIZES.items()}


def save_trunk(path, seed=0):
    shapes = published_shapes(make_config(SETTINGS, model="dino").architecture, 5)
    random = np.random.default_rng(seed)
    tensors = {
        k: random.normal(len(x) == 1 and "bias" not in k, 0.05, x) for k, x in shapes.items()
    }
    save_file({name: x.astype(np.float32) for name, x in tensors.items()}, path)
    return path


def save_tracker(path):
    """Its head gives the prior back, so its labels are the masks as flow carries them."""
    sizes = {"architecture.trunk_size": 70, "labeler.kind": "tracker"}
    config = make_config(SETTINGS | sizes, model="dino")
    weights = random_weights(open_backend("torch", "cpu"), config, "labeler")["labeler"]
    for name in ("coarse.decoder.coarse", "coarse.decoder.logit", "edges.0.conv", "edges.1.conv"):
        weights[f"{name}.weight"][:] = 0
    weights["edges.0.bn.bias"][:] = 1
    weights["edges.1.conv.weight"][..., 1, 1] = np.eye(5)
    for n in range(4):
        weights["edges.0.conv.weight"][n, 3, 1 + n // 2, 1 + n % 2] = 1
        weights["logit.weight"][n, [n, 4], 1, 1] = 1, -1
    checkpoint_of(SPECS["tracker"], config, weights).save(path)
    return path
