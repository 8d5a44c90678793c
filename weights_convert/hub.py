"""Pretrained weights come from Hugging Face, by name, or from a local file."""

import hashlib
import re
from pathlib import Path

from ugpl.errors import UgplError
from weights_convert import formats

HUB_FILE = "model.safetensors"
DIGESTS = {  # SHA-256
    "timm/resnet18.tv_in1k": "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    "timm/resnet50.tv_in1k": "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    "facebook/dinov2-small": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    "facebook/dinov2-base": "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
}


def is_local(source: str) -> bool:
    path = Path(source).expanduser()
    return path.exists() or path.is_absolute() or path.suffix.lower() in formats.FORMATS


def locate(source: str, option: str) -> Path:
    """Return the file, after a download if need be. `option` is how a user gives a local one."""
    if is_local(source):
        return path / HUB_FILE if (path := Path(source).expanduser()).is_dir() else path
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import

    try:  # a file whose digest is known cannot have changed, so the hub need not be asked again
        kept = source in DIGESTS and try_to_load_from_cache(source, HUB_FILE)
        path = Path(kept if isinstance(kept, str) else hf_hub_download(source, HUB_FILE))
    except Exception as error:  # the hub's errors and its HTTP client's share no other base
        raise UgplError(
            f"Cannot fetch {source} from Hugging Face ({type(error).__name__}). "
            "If this host uses a mirror, set HF_ENDPOINT to its address. Or download its "
            f"{HUB_FILE} elsewhere, and give that file with {option}."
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
