"""An exported file is kept only if it gives the network's own maps."""

from pathlib import Path

import numpy as np

from ugpl.backends.backend import Backend
from ugpl.backends.predictor import assembled, predictors_of
from ugpl.backends.trial import random_sample
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint
from ugpl.inference import mindir
from ugpl.models.registry import checkpoint_spec, task_of
from ugpl.models.task import Arrays, stacked
from ugpl.system.files import replacing

TOLERANCE = 0.5  # grey levels: below this, 8-bit maps differ by one level at most


def export_checked(backend: Backend, checkpoint: Checkpoint, target: Path, batch: int = 1) -> float:
    """Write the file, and return its largest difference from the network, in grey levels."""
    # It is checked on other inputs than it was traced on, so that one frozen into the graph shows.
    tried = _inputs(checkpoint, range(batch, 2 * batch))
    with replacing(target) as temporary:
        written = temporary.with_name(f"exported{target.suffix.lower()}")
        export_unchecked(backend, checkpoint, written, batch=batch)
        found = backend.find("export.load_exported")(written)(**tried)
        expected = predictors_of(backend, checkpoint)("predict")(**tried)
        if not (error := 255 * float(np.abs(found - expected).max())) < TOLERANCE:
            raise UgplError(
                f"The exported file differs from the network by {error:.2g} grey levels, "
                "so it was not kept. Check that the weights are finite."
            )
        temporary.write_bytes(written.read_bytes())  # MindSpore's own is its owner's alone
    return error


def export_unchecked(
    backend: Backend, checkpoint: Checkpoint, path: Path, entry: str = "predict", batch: int = 1
) -> None:
    network = backend.prepare(*assembled(backend, checkpoint), training=False)
    backend.find("export.export")(network, _inputs(checkpoint, range(batch), entry), path, entry)
    if path.suffix == ".onnx":
        from ugpl.inference.onnx.files import describe  # an extra

        describe(path, checkpoint)
    else:
        mindir.describe(path, checkpoint)


def _inputs(checkpoint: Checkpoint, seeds: range, entry: str = "predict") -> Arrays:
    types, side = checkpoint_spec(checkpoint).entries[entry], task_of(checkpoint).input_side
    batch = stacked([random_sample(types, side, x, checkpoint.architecture) for x in seeds])
    return {name: x.astype(np.float32) for name, x in batch.items()}
