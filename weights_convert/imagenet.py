"""ImageNet ResNets under torchvision's key names, from Hugging Face or a local file."""

from pathlib import Path

import numpy as np

from ugpl.backend import Shapes, Weights
from ugpl.checkpoint import read_safetensors, require_shapes
from ugpl.errors import UgplError

HUB_FILE = "model.safetensors"
FILE_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin", ".ckpt")


def read_imagenet(source: str, expected: Shapes) -> Weights:
    """Every tensor of the ResNet, without the classifier and the batch counters."""
    tensors, _ = read_safetensors(_locate(source))
    weights = {
        name: tensor.astype(np.float32)
        for name, tensor in tensors.items()
        if not name.startswith("fc.") and not name.endswith("num_batches_tracked")
    }
    require_shapes(weights, expected, source)
    return weights


def _locate(source: str) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        return path / HUB_FILE
    if path.exists() or path.is_absolute() or path.suffix.lower() in FILE_SUFFIXES:
        return path
    from huggingface_hub import hf_hub_download  # slow to import, and offline hosts never need it

    try:
        return Path(hf_hub_download(source, HUB_FILE))
    except Exception as error:  # the hub's errors and its HTTP client's share no other base
        raise UgplError(
            f"Cannot fetch {source} from Hugging Face ({type(error).__name__}). "
            f"Download its {HUB_FILE} elsewhere, and give that file with --imagenet."
        ) from error
