"""ImageNet ResNets under torchvision's key names, from Hugging Face or a local file."""

from pathlib import Path

import numpy as np

from ugpl.backend import Shapes, Weights
from ugpl.checkpoint import require_shapes
from ugpl.errors import UgplError
from weights_convert import formats
from weights_convert.naming import bare, is_spare, key_table

HUB_FILE = "model.safetensors"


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
        return Path(hf_hub_download(source, HUB_FILE))
    except Exception as error:  # the hub's errors and its HTTP client's share no other base
        raise UgplError(
            f"Cannot fetch {source} from Hugging Face ({type(error).__name__}). "
            f"Download its {HUB_FILE} elsewhere, and give that file with --imagenet."
        ) from error
