"""Files of format version 1 must keep opening: a change here needs a migration."""

import hashlib
import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.support import load, refused, run
from ugpl.models.registry import SPECS, preset

VERSION_1 = {
    "format_version": 1,
    "network": "saliency",
    "model": "tiny",
    "recipe": "paper",
    "architecture": {
        "size": 64, "bottleneck": False, "depths": [1, 1, 1], "dilations": [2], "stem": 8,
        "width": 16, "detail": 8, "rates": [1, 2, 3], "discriminator": 4,
    },
    "method": {
        "masked": "keys", "gate": False, "uncertainty_threshold": 0.3, "uncertainty_scaled": False,
        "uncertainty_weight": 5.0, "weighted_bce": True, "prediction_target": "zeros",
        "discriminator_weight": 1.0, "flow_weight": 0.2, "adversarial_weight": 1.0,
        "momentum": 0.9, "nesterov": False, "weight_decay": 0.0005, "flip_motion": True,
        "still_steps": False, "still_weight": 0.8,
    },
    "flow": "dis",
}  # fmt: skip


@pytest.mark.parametrize(
    ("kind", "digest"),
    [
        ("stream", "e560e44cd52d"),
        ("matching", "5a4f061d6e32"),
        ("guided", "db612a79117e"),
        ("two_stream", "eccf9000b1c2"),
        ("discriminator", "8780ab6eadf7"),
    ],
)
def test_tensor_names_and_shapes(backend, kind, digest):
    shapes = backend.outline(SPECS[kind], preset("tiny", "released")).shapes
    assert hashlib.sha256(json.dumps(shapes, sort_keys=True).encode()).hexdigest()[:12] == digest


def test_metadata(backend, clips, tmp_path):
    config, file = preset("tiny", "paper"), tmp_path / "weights.safetensors"
    shapes = backend.outline(SPECS["two_stream"], config).shapes
    weights = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    weights["head.logit.bias"] += np.log(4)
    options = ["--weights", file, "--out", tmp_path, "--backend", backend.name, "--device", "cpu"]
    save_file(weights, file, {"ugpl": json.dumps(VERSION_1 | {"format_version": 99})})
    assert "later ugpl" in refused("predict", clips / "videos/val-00", *options)
    save_file(weights, file, {"ugpl": json.dumps(VERSION_1)})
    run("predict", clips / "videos/val-00", *options)
    assert (load(tmp_path / "val-00/00000.png") == 204).all()
