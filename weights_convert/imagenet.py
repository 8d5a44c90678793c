"""ImageNet ResNets under torchvision's key names, from Hugging Face or a local file."""

import hashlib
import re
from pathlib import Path

import numpy as np

from ugpl.backend import Shapes, Weights
from ugpl.checkpoint import require_shapes
from ugpl.errors import UgplError
from weights_convert import formats
from weights_convert.naming import bare, is_spare, key_table

HUB_FILE = "model.safetensors"
DIGESTS = {  # SHA-256, of the models' own defaults
    "timm/resnet18.tv_in1k": "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    "timm/resnet50.tv_in1k": "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
}


def read_imagenet(source: str, expected: Shapes) -> Weights:
    """Every tensor of the ResNet, without the classifier and the batch counters."""
    tensors, _ = formats.read(_locate(source))
    weights = {bare(key): tensor.astype(np.float32) for key, tensor in tensors.items()}
    weights = {key: tensor for key, tensor in weights.items() if not is_spare(key, "resnet")}
    if "bn1.gamma" in weights:
        table = key_table("resnet", expected, "mindspore")
        weights = {table[key][0] if key in table else key: x for key, x in weights.items()}
    require_shapes(weights, expected, source)
    return weights


def _locate(source: str) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        return path / HUB_FILE
    if path.exists() or path.is_absolute() or path.suffix.lower() in formats.FORMATS:
        return path
    from huggingface_hub import hf_hub_download  # slow to import, and offline hosts never need it

    try:
        path = Path(hf_hub_download(source, HUB_FILE))
    except Exception as error:  # the hub's errors and its HTTP client's share no other base
        raise UgplError(
            f"Cannot fetch {source} from Hugging Face ({type(error).__name__}). "
            "If this host uses a mirror, set HF_ENDPOINT to its address. Or download its "
            f"{HUB_FILE} elsewhere, and give that file with --imagenet."
        ) from error
    # The hub's cache names each large file after the digest that the hub states for it.
    stored = path.resolve()
    expected = DIGESTS.get(source.lower(), stored.name)
    is_digest = re.fullmatch(r"[0-9a-f]{64}", expected)
    if is_digest and hashlib.sha256(stored.read_bytes()).hexdigest() != expected:
        raise UgplError(
            f"The download of {source} does not have the SHA-256 digest {expected}. Delete "
            f"{stored} and try again, or set HF_ENDPOINT to another mirror."
        )
    return path
