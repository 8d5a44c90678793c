"""DINOv2's weights come under Hugging Face's key names, and are fitted to the mirrors' trunk."""

import math
from dataclasses import replace

import numpy as np

from ugpl.config.presets import TRUNKS
from ugpl.config.schema import PATCH, Architecture
from ugpl.data.digests import content_digest
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint, Trunk
from ugpl.formats.tensors import Shapes, Weights, read_safetensors, require_shapes
from weights_convert import hub

PROJECTION = "embeddings.patch_embeddings.projection"
QKV = [f"attention.attention.{x}" for x in ("query", "key", "value")]


def read_trunk(source: str, architecture: Architecture) -> Trunk:
    """Read a Hugging Face name or a local file. A copy of a known file keeps its public name."""
    path = hub.locate(source, "--trunk")
    tensors = read_safetensors(path)[0]
    tensors.pop("embeddings.mask_token", None)  # for DINOv2's own training
    positions = tensors.get("embeddings.position_embeddings", np.zeros(()))
    stored = math.isqrt(max(positions.size // architecture.trunk_width - 1, 1))
    require_shapes(
        tensors,
        published_shapes(architecture, stored),
        f"{source}, as a DINOv2 of architecture.trunk_width {architecture.trunk_width} and "
        f"architecture.trunk_depth {architecture.trunk_depth},",
    )
    digest = content_digest([path])
    known = (name for name in TRUNKS if hub.DIGESTS[name].startswith(digest))
    name = next(known, None if hub.is_local(source) else source)
    return Trunk(
        name, digest, _fitted({k: x.astype("f4") for k, x in tensors.items()}, architecture)
    )


def with_trunk(checkpoint: Checkpoint, source: str | None) -> Checkpoint:
    """Add the weights of the trunk that the network was trained on, if it has one."""
    if not (own := checkpoint.trunk):
        if source:
            raise UgplError(f"A {checkpoint.kind} network has no frozen trunk. Drop --trunk.")
        return checkpoint
    if not (source := source or own.name):
        raise UgplError("This network's trunk came from a local file. Give that file with --trunk.")
    trunk = read_trunk(source, checkpoint.architecture)
    if own.digest and trunk.digest != own.digest:
        raise UgplError(
            f"{source} is not the trunk that this network was trained on, which was "
            f"{own.name or 'a local file'}, with a SHA-256 that starts {own.digest}. "
            "Give that file with --trunk."
        )
    return replace(checkpoint, trunk=trunk)


def published_shapes(architecture: Architecture, grid: int) -> Shapes:
    """Return the keys and shapes of a file whose positions are for a grid of this side."""
    width = architecture.trunk_width
    layers = {PROJECTION: (width, 3, PATCH, PATCH), "layernorm": (width,)}
    shapes: Shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 1 + grid**2, width),
    }
    block = dict.fromkeys([*QKV, "attention.output.dense"], (width, width)) | {
        "norm1": (width,),
        "norm2": (width,),
        "mlp.fc1": (4 * width, width),
        "mlp.fc2": (width, 4 * width),
    }
    for prefix in (f"encoder.layer.{n}" for n in range(architecture.trunk_depth)):
        layers |= {f"{prefix}.{name}": shape for name, shape in block.items()}
        shapes |= {f"{prefix}.layer_scale{n}.lambda1": (width,) for n in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def _fitted(given: Weights, architecture: Architecture) -> Weights:
    """Join queries, keys and values, and fold the layer scales in. Positions keep their grid."""
    width, positions = architecture.trunk_width, given["embeddings.position_embeddings"]
    own = {
        "class_token": given["embeddings.cls_token"] + positions[:, :1],
        "positions": positions[:, 1:],
        "patch.weight": given[f"{PROJECTION}.weight"].reshape(width, -1),
        "patch.bias": given[f"{PROJECTION}.bias"],
    }
    for leaf in ("weight", "bias"):
        own[f"norm.{leaf}"] = np.full(width, leaf == "weight", np.float32)
        for n in range(architecture.trunk_depth):
            at = f"encoder.layer.{n}"
            scales = [given[f"{at}.layer_scale{x}.lambda1"] for x in (1, 2)]
            block = {
                "norm1": given[f"{at}.norm1.{leaf}"],
                "qkv": np.concatenate([given[f"{at}.{x}.{leaf}"] for x in QKV]),
                "out": (given[f"{at}.attention.output.dense.{leaf}"].T * scales[0]).T,
                "norm2": given[f"{at}.norm2.{leaf}"],
                "fc1": given[f"{at}.mlp.fc1.{leaf}"],
                "fc2": (given[f"{at}.mlp.fc2.{leaf}"].T * scales[1]).T,
            }
            own |= {f"blocks.{n}.{name}.{leaf}": x for name, x in block.items()}
    return own
