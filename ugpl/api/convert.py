"""`ugpl convert` and `ugpl export` write a checkpoint in another format. Neither overwrites."""

from importlib.util import find_spec
from pathlib import Path

from ugpl.backends.opening import MIRRORS, open_backend
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint
from ugpl.formats.shipped import SHIPPED, weights_path
from ugpl.inference.engine import require_onnx
from ugpl.inference.export import export_checked
from ugpl.models.registry import faster
from ugpl.system.files import require_absent
from weights_convert import formats
from weights_convert.checkpoints import read_checkpoint, write_checkpoint
from weights_convert.dinov2 import with_trunk

EXPORTERS = {".onnx": "torch", ".mindir": "mindspore"}
LARGEST_BATCH = 64  # it is traced and checked on a CPU


def convert_file(source: Path, target: Path, authors: bool = False) -> Checkpoint:
    """Write a checkpoint in the format of the target's extension."""
    formats.require_writable(target)
    needed = [formats.format_of(path) for path in (source, target)]
    # Either mirror knows the networks' shapes, so take one that the formats need anyway.
    name = next((name for name in MIRRORS if name in needed and find_spec(name)), None)
    if "mindspore" in needed and find_spec("mindspore"):
        open_backend("mindspore", "cpu")  # or its tensors would claim an accelerator
    backend = open_backend(name, "cpu")
    checkpoint = read_checkpoint(source, backend)
    write_checkpoint(checkpoint, target, backend, authors)
    return checkpoint


def export_file(
    source: Path | None, target: Path, trunk: str | None = None, fast: bool = False, batch: int = 1
) -> float:
    """Write ONNX or MindIR, and return its largest error against the network, in grey levels."""
    if target.suffix.lower() not in EXPORTERS:
        raise UgplError(f"{target} has no known extension. Use .onnx or .mindir.")
    if batch > LARGEST_BATCH:
        raise UgplError(f"An export takes at most {LARGEST_BATCH} images. Give a lower --batch.")
    require_absent(target)
    if target.suffix.lower() == ".onnx":
        require_onnx()
    backend = open_backend(EXPORTERS[target.suffix.lower()], "cpu")
    file = weights_path(source or SHIPPED)
    checkpoint = read_checkpoint(file, backend).require(("saliency", "labeler"), file)
    checkpoint = with_trunk(faster(checkpoint) if fast else checkpoint, trunk)
    return export_checked(backend, checkpoint, target, batch)
