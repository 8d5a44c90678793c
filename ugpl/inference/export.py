"""Exported files, kept only if they give the network's own maps."""

from pathlib import Path

import cv2
import numpy as np

from ugpl.backend import Backend, Batch
from ugpl.checkpoint import Checkpoint
from ugpl.data.focus import view_side
from ugpl.errors import UgplError
from ugpl.files import replacing

INPUTS = {
    "saliency": ("frame", "flow"),
    "labeler": ("reference", "reference_mask", "frame"),
    "refiner": ("frame", "prior"),
}
TOLERANCE = 0.5  # grey levels: below this, 8-bit maps differ by one level at most


def export_checked(backend: Backend, checkpoint: Checkpoint, target: Path) -> float:
    """Returns the largest difference from the network, in grey levels."""
    # Checked on other inputs than it was traced on, so that one frozen into the graph shows.
    tried = _inputs(checkpoint, seed=1)
    with replacing(target) as temporary:
        written = temporary.with_name(f"exported{target.suffix.lower()}")
        export_unchecked(backend, checkpoint, written)
        found = backend.run_exported(written, _as_float(tried))
        error = 255 * float(np.abs(found - _predict(backend, checkpoint, tried)).max())
        if not error < TOLERANCE:
            raise UgplError(
                f"The exported file differs from the network by {error:.2g} grey levels, "
                "so it was not kept. Check that the weights are finite."
            )
        temporary.write_bytes(written.read_bytes())  # MindSpore's own is its owner's alone
    return error


def export_unchecked(backend: Backend, checkpoint: Checkpoint, path: Path) -> None:
    backend.export(checkpoint, _as_float(_inputs(checkpoint, seed=0)), path)
    if path.suffix == ".onnx":
        from ugpl.onnx_engine.files import describe  # an extra

        describe(path, checkpoint)


def _inputs(checkpoint: Checkpoint, seed: int) -> Batch:
    """A patch of one texture on another, so that a trained network finds something in it."""
    random, side = np.random.default_rng(seed), checkpoint.architecture.size
    side = view_side(side) if checkpoint.role == "refiner" else side
    rows, columns = np.mgrid[:side, :side] / side - random.uniform(0.4, 0.6, (2, 1, 1))
    inside = np.hypot(rows, columns) < 0.25
    inputs = {}
    for name in INPUTS[checkpoint.role]:
        texture = cv2.resize(random.uniform(0, 100, (8, 8, 3)), (side, side)).transpose(2, 0, 1)
        picture = texture + inside * random.uniform(50, 155, (3, 1, 1))
        inputs[name] = (255 * inside[None] if name.endswith(("mask", "prior")) else picture)[
            None
        ].astype(np.uint8, "C")
    return inputs


def _as_float(inputs: Batch) -> Batch:
    return {name: array.astype(np.float32) for name, array in inputs.items()}


def _predict(backend: Backend, checkpoint: Checkpoint, inputs: Batch) -> np.ndarray:
    architecture, weights = checkpoint.architecture, checkpoint.weights
    if checkpoint.network == "saliency":
        return backend.saliency_predictor(architecture, weights).predict(*inputs.values())
    if checkpoint.role == "refiner":
        return backend.refine_predictor(architecture, weights).refine(*inputs.values())
    labeler = backend.label_predictor(architecture, checkpoint.method, weights)
    features = labeler.encode(inputs["reference"])
    return labeler.label(features, inputs["reference_mask"], inputs["frame"])
