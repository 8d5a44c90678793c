"""ImageNet's ResNets come under torchvision's key names, from Hugging Face or a local file."""

import hashlib
import re
from pathlib import Path

from ugpl.backends.backend import Backend
from ugpl.config.schema import Config
from ugpl.errors import UgplError
from ugpl.formats.tensors import Weights
from ugpl.models.registry import SPECS, checkpoint_of
from weights_convert import formats
from weights_convert.checkpoints import as_one_of, readings

HUB_FILE = "model.safetensors"
DIGESTS = {  # SHA-256, of the models' own defaults
    "timm/resnet18.tv_in1k": "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    "timm/resnet50.tv_in1k": "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
}


def read_imagenet(source: str, config: Config, backend: Backend) -> Weights:
    """Read every tensor of the run's ResNet, without the classifier and the batch counters."""
    expected = readings(checkpoint_of(SPECS["resnet"], config, {}), backend)
    return as_one_of(expected, formats.read(_locate(source))[0], Path(source)).weights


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
