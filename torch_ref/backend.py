"""This mirror behind the protocol of `ugpl.backend`."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from torch_ref import devices, export, losses, ranks, runtime
from torch_ref.discriminator import Discriminator
from torch_ref.labeler import Labeler
from torch_ref.layers import normalize, resize, unit_range
from torch_ref.refiner import Refiner
from torch_ref.saliency import Generator, Stream
from torch_ref.scaler import Scaler
from torch_ref.steps import LabelerSteps, PretrainSteps, RefinerSteps, SaliencySteps
from ugpl import heap
from ugpl.backend import INPUTS, LOSSES, NETWORKS, Batch, Shapes, Weights
from ugpl.checkpoint import Checkpoint
from ugpl.chips import arithmetic_for
from ugpl.config import Architecture, Config, Method
from ugpl.folding import folded
from ugpl.team import ALONE


def build(network: str, architecture: Architecture, method: Method) -> nn.Module:
    if network == "labeler":
        return Refiner(architecture) if method.guided else Labeler(architecture, method)
    plain = {"pretrain": Stream, "saliency": Generator, "discriminator": Discriminator}
    return plain[network](architecture)


class Trainer:
    def __init__(
        self, stage: str, config: Config, weights: Mapping[str, Weights], backend: "Backend"
    ) -> None:
        self.stage = stage
        self.device = backend.device
        if self.device == "cpu":
            heap.keep_freed()
        self.networks = {
            name: build(name, config.architecture, config.method) for name in NETWORKS[stage]
        }
        for name, network in self.networks.items():
            backend.prepare(network, weights[name], training=True)
        labeler = RefinerSteps if config.method.guided else LabelerSteps
        steps: dict[str, Callable] = {
            "pretrain": PretrainSteps,
            "labeler": labeler,
            "saliency": SaliencySteps,
        }
        self.scaler = Scaler(backend.arithmetic.scales_loss, backend.team.size, self.device)
        self.scaler.compiled = backend.compiled
        self.steps = steps[stage](*self.networks.values(), config.method, self.scaler)
        self.optimizers = dict(zip(self.networks, self.steps.optimizers, strict=True))
        for optimizer in self.steps.optimizers if self.scaler.enabled else ():
            # Its kernel then skips the step, so the host need not wait to see.
            optimizer.inner.found_inf = self.scaler.overflowed
        self.kinds = {
            kind: getattr(self.steps, kind)
            for owner, kind in INPUTS
            if owner == stage and hasattr(self.steps, kind)
        }
        # Each rank normalises its own share of the batch. The running statistics are shared.
        live = [x for network in self.networks.values() for x in runtime.tensors(network).items()]
        statistics = [tensor for name, tensor in live if ".running_" in name]
        self.ranks = backend.team.size
        average = ranks.averaging(statistics, self.ranks)
        self.average_statistics = average
        self.unread: list[runtime.Losses] = []

    def step(self, kind: str, batch: Batch, rates: Mapping[str, float]) -> None:
        inputs = [runtime.to_device(batch[name], self.device) for name in INPUTS[self.stage, kind]]
        ordered_rates = [rates[name] for name in self.networks]
        self.unread.append(self.kinds[kind](*inputs, *ordered_rates))

    def share_statistics(self) -> None:
        if self.ranks > 1:
            self.average_statistics()

    def read_metrics(self) -> list[dict[str, float]]:
        steps, self.unread = self.unread, []
        return [dict(zip(LOSSES[self.stage], map(float, step), strict=False)) for step in steps]

    def weights(self) -> dict[str, Weights]:
        return {name: runtime.read(runtime.tensors(net)) for name, net in self.networks.items()}

    def optimizer_state(self) -> dict[str, Weights]:
        return {name: runtime.read(optimizer.state) for name, optimizer in self.optimizers.items()}

    def load_optimizer_state(self, state: Mapping[str, Weights]) -> None:
        for name, optimizer in self.optimizers.items():
            runtime.write(optimizer.state, state[name])

    def scaler_state(self) -> Weights:
        return runtime.read(self.scaler.state)

    def load_scaler_state(self, state: Weights) -> None:
        runtime.write(self.scaler.state, state)


class LabelPredictor:
    def __init__(
        self, architecture: Architecture, method: Method, weights: Weights, backend: "Backend"
    ) -> None:
        labeler = Labeler(architecture, method)
        backend.prepare_folded(labeler, weights)

        def encode(reference: Tensor) -> Tensor:
            return labeler.encode(normalize(reference))

        def label(features: Tensor, mask: Tensor, frame: Tensor) -> Tensor:
            return torch.sigmoid(labeler.predict(features, unit_range(mask), normalize(frame)))

        def uncertain(features: Tensor, mask: Tensor, frame: Tensor, target: Tensor) -> Tensor:
            aux = labeler.uaddm.aux(labeler.match(features, unit_range(mask), normalize(frame)))
            error = losses.bce(resize(aux, frame, aligned=False), unit_range(target))
            return losses.uncertainty_weight(error, method)

        self.run_encode = backend.on_arrays(encode)
        self.run_label = backend.on_arrays(label)
        self.run_uncertain = backend.on_arrays(uncertain)

    def encode(self, reference: np.ndarray) -> np.ndarray:
        return self.run_encode(reference)

    def label(self, features: np.ndarray, mask: np.ndarray, frame: np.ndarray) -> np.ndarray:
        return self.run_label(features, mask, frame)

    def uncertain(
        self, features: np.ndarray, mask: np.ndarray, frame: np.ndarray, target: np.ndarray
    ) -> np.ndarray:
        return self.run_uncertain(features, mask, frame, target) > 1


class RefinePredictor:
    def __init__(self, architecture: Architecture, weights: Weights, backend: "Backend") -> None:
        refiner = Refiner(architecture)
        backend.prepare_folded(refiner, weights)

        def refine(frame: Tensor, prior: Tensor) -> Tensor:
            return torch.sigmoid(refiner(normalize(frame), unit_range(prior)))

        self.run = backend.on_arrays(refine)

    def refine(self, frame: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return self.run(frame, prior)


class SaliencyPredictor:
    def __init__(self, architecture: Architecture, weights: Weights, backend: "Backend") -> None:
        generator = Generator(architecture)
        backend.prepare_folded(generator, weights)

        def predict(frame: Tensor, flow: Tensor) -> Tensor:
            return torch.sigmoid(generator.predict(normalize(frame), normalize(flow)))

        self.run = backend.on_arrays(predict)

    def predict(self, frame: np.ndarray, flow: np.ndarray) -> np.ndarray:
        return self.run(frame, flow)


class ConfidencePredictor:
    def __init__(self, architecture: Architecture, weights: Weights, backend: "Backend") -> None:
        discriminator = Discriminator(architecture)
        backend.prepare(discriminator, weights, training=False)

        def confidence(label: Tensor) -> Tensor:
            return torch.sigmoid(discriminator(unit_range(label)))

        self.run = backend.on_arrays(confidence)

    def predict(self, label: np.ndarray) -> np.ndarray:
        return self.run(label)


class Backend:
    name = "torch"

    def __init__(
        self,
        device: str | None = None,
        compiled: bool = runtime.COMPILED,
        precision: str | None = None,
    ) -> None:
        self.compiled, self.team = compiled, ALONE
        self.device = devices.select_device(device)
        self.chip = devices.chip_of(self.device)
        self.arithmetic = arithmetic_for(self.name, self.chip, precision)
        devices.configure(self.chip, self.arithmetic)

    def join(self) -> None:
        self.device, self.team = ranks.join(self.device)

    def accelerators(self) -> list[str]:
        return devices.accelerators()

    def prepare(self, network: nn.Module, weights: Weights, training: bool) -> None:
        runtime.prepare(network, weights, self.device, training, self.arithmetic.precision)

    def prepare_folded(self, network: nn.Module, weights: Weights) -> None:
        """For prediction alone."""
        scaled, biases = folded(weights)
        self.prepare(network, scaled, training=False)
        runtime.drop_batch_norms(network, biases, self.device)

    def shapes(self, network: str, architecture: Architecture, method: Method) -> Shapes:
        with torch.device("meta"):
            live = runtime.tensors(build(network, architecture, method))
        return {name: tuple(tensor.shape) for name, tensor in live.items()}

    def trainer(self, stage: str, config: Config, weights: Mapping[str, Weights]) -> Trainer:
        return Trainer(stage, config, weights, self)

    def label_predictor(
        self, architecture: Architecture, method: Method, weights: Weights
    ) -> LabelPredictor:
        return LabelPredictor(architecture, method, weights, self)

    def refine_predictor(self, architecture: Architecture, weights: Weights) -> RefinePredictor:
        return RefinePredictor(architecture, weights, self)

    def saliency_predictor(self, architecture: Architecture, weights: Weights) -> SaliencyPredictor:
        return SaliencyPredictor(architecture, weights, self)

    def confidence_predictor(
        self, architecture: Architecture, weights: Weights
    ) -> ConfidencePredictor:
        return ConfidencePredictor(architecture, weights, self)

    def on_arrays(self, function: Callable[..., Tensor]) -> Callable[..., np.ndarray]:
        return runtime.on_arrays(runtime.compile_graph(function, self.compiled), self.device)

    def release(self) -> None:
        runtime.release_memory()

    def export(self, checkpoint: Checkpoint, inputs: Batch, path: Path) -> None:
        network = build(checkpoint.network, checkpoint.architecture, checkpoint.method)
        self.prepare(network, checkpoint.weights, training=False)
        export.export(checkpoint.role, network, inputs, path)

    def run_exported(self, path: Path, inputs: Batch) -> np.ndarray:
        return export.run_exported(path, inputs)
