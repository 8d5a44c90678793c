"""This compares each mirror's DINOv2 with the `transformers` library's, which it needs installed.

python -m benchmarks.trunk PICTURE [--trunk NAME]
"""

import argparse
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

from torch_ref.networks.layers import normalize
from ugpl.backends.opening import MIRRORS, open_backend
from ugpl.backends.predictor import trunk_predictor
from ugpl.data.images import network_input, read_picture
from ugpl.training.settings import make_config
from weights_convert.dinov2 import read_trunk


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.trunk")
    parser.add_argument("picture", type=Path)
    parser.add_argument("--trunk", default="facebook/dinov2-small")
    options = parser.parse_args()
    usual = make_config({"trunk": options.trunk}, model="dino").architecture
    theirs = (
        import_module("transformers")
        .Dinov2Model.from_pretrained(options.trunk, use_kernels=False)
        .eval()
    )
    for sizes in (usual, replace(usual, trunk_size=224)):
        frame = network_input(read_picture(options.picture), sizes.trunk_size)[None]
        with torch.inference_mode():
            states = theirs(normalize(torch.tensor(frame)), output_hidden_states=True).hidden_states
            tapped = [theirs.layernorm(states[i + 1])[:, 1:] for i in sizes.trunk_taps]
            tapped = [(x - theirs.layernorm.bias) / theirs.layernorm.weight for x in tapped]
        expected, trunk = np.concatenate(tapped, 2), read_trunk(options.trunk, sizes)
        for name in MIRRORS:
            found = trunk_predictor(open_backend(name, "cpu"), sizes, trunk)(frame=frame)
            error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
            print(f"{name}, at {sizes.trunk_size}: relative error {error:.1e}")


if __name__ == "__main__":
    main()
