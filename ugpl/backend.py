"""What each mirror provides. Only NumPy arrays cross this boundary.

Pictures travel as uint8 [B, 3, H, W], and masks as uint8 [B, 1, H, W].
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ugpl.config import Architecture, Config, Method

if TYPE_CHECKING:
    from ugpl.checkpoint import Checkpoint

Weights = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]
Batch = Mapping[str, np.ndarray]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

# MindSpore's names for BatchNorm's tensors.
MINDSPORE_BATCH_NORM = {
    "weight": "gamma",
    "bias": "beta",
    "running_mean": "moving_mean",
    "running_var": "moving_variance",
}

# The networks that each stage trains. Each is saved as <network>.safetensors.
NETWORKS = {
    "pretrain": ("pretrain",),
    "labeler": ("labeler",),
    "saliency": ("saliency", "discriminator"),
}

# For each stage and kind of step: the batch's arrays in the order that the step takes them...
INPUTS = {
    ("pretrain", "still"): ("still", "still_mask"),
    ("labeler", "video"): ("reference", "reference_mask", "frame", "mask"),
    ("labeler", "still"): ("still", "still_mask"),
    ("saliency", "video"): ("frame", "flow", "mask", "unlabelled", "unlabelled_flow", "label"),
    ("saliency", "still"): ("still", "still_mask", "second_still", "second_still_mask"),
}
# ...and the losses that it returns. A still step returns only the first.
LOSSES = {
    "pretrain": ("loss",),
    "labeler": ("loss", "aux", "main"),
    "saliency": ("loss", "labelled", "adversarial", "unlabelled", "discriminator"),
}


class Trainer(Protocol):
    """One stage's networks and optimisers. Each mapping below is keyed by network."""

    def step(self, kind: str, batch: Batch, rates: Mapping[str, float]) -> None:
        """Update every network once, on a batch of kind "still" or "video"."""

    def read_metrics(self) -> dict[str, float]:
        """Each loss's mean over the steps since the last call. This waits for the device."""

    def weights(self) -> dict[str, Weights]:
        """Copies of the parameters and BatchNorm statistics."""

    def optimizer_state(self) -> dict[str, Weights]:
        """Copies of the optimisers' state, as `<slot>.<parameter>`."""

    def load_optimizer_state(self, state: Mapping[str, Weights]) -> None: ...


class LabelPredictor(Protocol):
    def encode(self, reference: np.ndarray) -> np.ndarray:
        """The features of reference frames, which serve every frame labelled from them."""

    def label(self, features: np.ndarray, mask: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """Probabilities, [B, 1, H, W]."""

    def uncertain(
        self, features: np.ndarray, mask: np.ndarray, frame: np.ndarray, target: np.ndarray
    ) -> np.ndarray:
        """The pixels that Eq. 6 would weigh more, were `target` the frame's mask."""


class SaliencyPredictor(Protocol):
    def predict(self, frame: np.ndarray, flow: np.ndarray) -> np.ndarray:
        """Probabilities, [B, 1, H, W]."""


class ConfidencePredictor(Protocol):
    def predict(self, label: np.ndarray) -> np.ndarray:
        """The discriminator's trust in each pixel of a pseudo label: Eq. 13's weight."""


class Backend(Protocol):
    name: str
    device: str

    def shapes(self, network: str, architecture: Architecture, method: Method) -> Shapes: ...

    def trainer(self, stage: str, config: Config, weights: Mapping[str, Weights]) -> Trainer: ...

    def label_predictor(
        self, architecture: Architecture, method: Method, weights: Weights
    ) -> LabelPredictor: ...

    def saliency_predictor(
        self, architecture: Architecture, weights: Weights
    ) -> SaliencyPredictor: ...

    def confidence_predictor(
        self, architecture: Architecture, weights: Weights
    ) -> ConfidencePredictor: ...

    def release(self) -> None:
        """Free the memory of trainers and predictors that are no longer in use."""

    def export(self, checkpoint: "Checkpoint", inputs: Batch, path: Path) -> None:
        """Write ONNX (PyTorch) or MindIR (MindSpore), for float32 inputs like these."""

    def run_exported(self, path: Path, inputs: Batch) -> np.ndarray: ...


def optimizer_shapes(network: str, shapes: Shapes) -> Shapes:
    """What `Trainer.optimizer_state` holds for a network: Adam's slots, or SGD's."""
    slots = ("mean", "square") if network == "discriminator" else ("momentum",)
    trained = {name: shape for name, shape in shapes.items() if ".running_" not in name}
    state = {f"{slot}.{name}": shape for slot in slots for name, shape in trained.items()}
    return state | {"steps": ()} if network == "discriminator" else state


def mean_losses(stage: str, steps: list[list[float]]) -> dict[str, float]:
    """Name the steps' losses, and average each over the steps that have it."""
    return {
        name: float(np.mean(values))
        for index, name in enumerate(LOSSES[stage])
        if (values := [step[index] for step in steps if index < len(step)])
    }
