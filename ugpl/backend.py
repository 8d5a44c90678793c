"""What each mirror provides. Only NumPy arrays cross this boundary.

Pictures travel as uint8 [B, 3, H, W], and masks as uint8 [B, 1, H, W].
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ugpl.chips import Arithmetic, Chip
from ugpl.config import Architecture, Config, Method
from ugpl.team import Team

if TYPE_CHECKING:
    from ugpl.checkpoint import Checkpoint

Weights = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]
Batch = Mapping[str, np.ndarray]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
BATCH_NORM_EPSILON = 1e-5

MOST_AFFINITIES = 2**24  # that CFGMM works out at once for one image. `full` has 10 million.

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
OPTIMIZER = ".optimizer"  # after a network's name, for its optimiser's state

# The loss scale of float16 halves at an overflow, and doubles after this many steps without one.
FIRST_SCALE, LARGEST_SCALE, STEADY_STEPS = 2.0**14, 2.0**24, 500

# For each stage and kind of step: the batch's arrays in the order that the step takes them...
INPUTS = {
    ("pretrain", "still"): ("still", "still_mask"),
    ("labeler", "video"): ("reference", "reference_mask", "frame", "mask"),
    ("labeler", "still"): ("still", "still_mask"),
    ("labeler", "guided"): ("frame", "prior", "mask"),
    ("saliency", "video"): ("frame", "flow", "mask", "unlabelled", "unlabelled_flow", "label"),
    ("saliency", "still"): ("still", "still_mask", "second_still", "second_still_mask"),
}
# ...and the losses that it returns. A still or a guided step returns only the first.
LOSSES = {
    "pretrain": ("loss",),
    "labeler": ("loss", "aux", "main"),
    "saliency": ("loss", "labelled", "adversarial", "unlabelled", "discriminator"),
}


class Trainer(Protocol):
    """One stage's networks and optimisers. Each mapping below is keyed by network."""

    def step(self, kind: str, batch: Batch, rates: Mapping[str, float]) -> None:
        """Update every network once, on a batch of kind "still", "video" or "guided"."""

    def share_statistics(self) -> None:
        """Average BatchNorm's running statistics over the ranks, which must all call this."""

    def read_metrics(self) -> list[dict[str, float]]:
        """This rank's losses, for each step since the last call. This waits for the device."""

    def weights(self) -> dict[str, Weights]:
        """Copies of the parameters and BatchNorm statistics."""

    def optimizer_state(self) -> dict[str, Weights]:
        """Copies of the optimisers' state, as `<slot>.<parameter>`."""

    def load_optimizer_state(self, state: Mapping[str, Weights]) -> None: ...

    def scaler_state(self) -> Weights:
        """In float16: the loss `scale`, the `steady` steps at it, and the steps `skipped`."""

    def load_scaler_state(self, state: Weights) -> None: ...


class LabelPredictor(Protocol):
    def encode(self, reference: np.ndarray) -> np.ndarray:
        """The features of reference frames, which serve every frame labelled from them."""

    def label(self, features: np.ndarray, mask: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """Probabilities, [B, 1, H, W]."""

    def uncertain(
        self, features: np.ndarray, mask: np.ndarray, frame: np.ndarray, target: np.ndarray
    ) -> np.ndarray:
        """The pixels that Eq. 6 would weigh more, were `target` the frame's mask."""


class RefinePredictor(Protocol):
    def refine(self, frame: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Probabilities, [B, 1, H, W]."""


class SaliencyPredictor(Protocol):
    def predict(self, frame: np.ndarray, flow: np.ndarray) -> np.ndarray:
        """Probabilities, [B, 1, H, W]."""


class ConfidencePredictor(Protocol):
    def predict(self, label: np.ndarray) -> np.ndarray:
        """The discriminator's trust in each pixel of a pseudo label: Eq. 13's weight."""


class Backend(Protocol):
    name: str
    device: str
    chip: Chip
    arithmetic: Arithmetic
    team: Team

    def join(self) -> None:
        """Become one rank of the job that this framework's launcher started."""

    def accelerators(self) -> list[str]:
        """The devices that the framework finds, beside the CPU."""

    def shapes(self, network: str, architecture: Architecture, method: Method) -> Shapes: ...

    def trainer(self, stage: str, config: Config, weights: Mapping[str, Weights]) -> Trainer: ...

    def label_predictor(
        self, architecture: Architecture, method: Method, weights: Weights
    ) -> LabelPredictor: ...

    def refine_predictor(self, architecture: Architecture, weights: Weights) -> RefinePredictor: ...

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


def is_refiner(shapes: Shapes) -> bool:
    """The labeler of the `guided` recipe."""
    return "resnet.prior.weight" in shapes


def optimizer_shapes(network: str, shapes: Shapes) -> Shapes:
    """What `Trainer.optimizer_state` holds for a network: Adam's slots, or SGD's."""
    adam = network == "discriminator" or is_refiner(shapes)
    slots = ("mean", "square") if adam else ("momentum",)
    trained = {name: shape for name, shape in shapes.items() if ".running_" not in name}
    state = {f"{slot}.{name}": shape for slot in slots for name, shape in trained.items()}
    return state | {"steps": ()} if adam else state


def in_words(backend: Backend) -> str:
    chip = f" ({backend.chip.name})" if backend.chip.kind != "cpu" else ""
    ranks = f", with {backend.team.size} ranks" if backend.team.size > 1 else ""
    return f"{backend.name} on {backend.device}{chip}, in {backend.arithmetic.precision}{ranks}"
