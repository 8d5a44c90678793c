"""This mirror behind the protocol of `ugpl.backend`."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from mindspore import Tensor, nn, ops

from ms_impl import export, losses, runtime
from ms_impl.discriminator import Discriminator
from ms_impl.labeler import Labeler
from ms_impl.layers import normalize, resize, unit_range
from ms_impl.saliency import Generator, Stream
from ms_impl.steps import LabelerSteps, PretrainSteps, SaliencySteps
from ugpl.backend import INPUTS, NETWORKS, Batch, Shapes, Weights, mean_losses
from ugpl.checkpoint import Checkpoint
from ugpl.config import Architecture, Config, Method


def build(network: str, architecture: Architecture, method: Method) -> nn.Cell:
    if network == "labeler":
        return Labeler(architecture, method)
    plain = {"pretrain": Stream, "saliency": Generator, "discriminator": Discriminator}
    return plain[network](architecture)


class Trainer:
    def __init__(
        self, stage: str, config: Config, weights: Mapping[str, Weights], backend: "Backend"
    ) -> None:
        self.stage = stage
        self.device = backend.device
        self.networks = {
            name: build(name, config.architecture, config.method) for name in NETWORKS[stage]
        }
        for name, network in self.networks.items():
            runtime.prepare(network, weights[name], self.device, training=True)
        steps = {"pretrain": PretrainSteps, "labeler": LabelerSteps, "saliency": SaliencySteps}
        self.steps = steps[stage](*self.networks.values(), config.method)
        self.optimizers = dict(zip(self.networks, self.steps.optimizers, strict=True))
        self.kinds = {
            kind: runtime.compile_graph(getattr(self.steps, kind), backend.compiled)
            for owner, kind in INPUTS
            if owner == stage
        }
        self.unread: list[runtime.Losses] = []

    def step(self, kind: str, batch: Batch, rates: Mapping[str, float]) -> None:
        inputs = [runtime.to_device(batch[name], self.device) for name in INPUTS[self.stage, kind]]
        ordered_rates = [Tensor(np.float32(rates[name])) for name in self.networks]
        self.unread.append(self.kinds[kind](*inputs, *ordered_rates))

    def read_metrics(self) -> dict[str, float]:
        steps, self.unread = self.unread, []
        return mean_losses(self.stage, [[float(loss) for loss in step] for step in steps])

    def weights(self) -> dict[str, Weights]:
        return {name: runtime.read(runtime.tensors(net)) for name, net in self.networks.items()}

    def optimizer_state(self) -> dict[str, Weights]:
        return {name: runtime.read(optimizer.state) for name, optimizer in self.optimizers.items()}

    def load_optimizer_state(self, state: Mapping[str, Weights]) -> None:
        for name, optimizer in self.optimizers.items():
            runtime.write(optimizer.state, state[name])


class LabelPredictor:
    def __init__(
        self, architecture: Architecture, method: Method, weights: Weights, backend: "Backend"
    ) -> None:
        labeler = Labeler(architecture, method)
        runtime.prepare(labeler, weights, backend.device, training=False)

        def encode(reference: Tensor) -> Tensor:
            return labeler.encode(normalize(reference))

        def label(features: Tensor, mask: Tensor, frame: Tensor) -> Tensor:
            return ops.sigmoid(labeler.predict(features, unit_range(mask), normalize(frame)))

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


class SaliencyPredictor:
    def __init__(self, architecture: Architecture, weights: Weights, backend: "Backend") -> None:
        generator = Generator(architecture)
        runtime.prepare(generator, weights, backend.device, training=False)

        def predict(frame: Tensor, flow: Tensor) -> Tensor:
            return ops.sigmoid(generator.predict(normalize(frame), normalize(flow)))

        self.run = backend.on_arrays(predict)

    def predict(self, frame: np.ndarray, flow: np.ndarray) -> np.ndarray:
        return self.run(frame, flow)


class ConfidencePredictor:
    def __init__(self, architecture: Architecture, weights: Weights, backend: "Backend") -> None:
        discriminator = Discriminator(architecture)
        runtime.prepare(discriminator, weights, backend.device, training=False)

        def confidence(label: Tensor) -> Tensor:
            return ops.sigmoid(discriminator(unit_range(label)))

        self.run = backend.on_arrays(confidence)

    def predict(self, label: np.ndarray) -> np.ndarray:
        return self.run(label)


class Backend:
    name = "mindspore"

    def __init__(self, device: str | None = None, compiled: bool = runtime.COMPILED) -> None:
        self.compiled = compiled
        self.device = runtime.select_device(device)

    def shapes(self, network: str, architecture: Architecture, method: Method) -> Shapes:
        live = runtime.tensors(build(network, architecture, method))
        return {name: tuple(tensor.shape) for name, tensor in live.items()}

    def trainer(self, stage: str, config: Config, weights: Mapping[str, Weights]) -> Trainer:
        return Trainer(stage, config, weights, self)

    def label_predictor(
        self, architecture: Architecture, method: Method, weights: Weights
    ) -> LabelPredictor:
        return LabelPredictor(architecture, method, weights, self)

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
        runtime.prepare(network, checkpoint.weights, self.device, training=False)
        export.export(checkpoint.network, network, inputs, path)

    def run_exported(self, path: Path, inputs: Batch) -> np.ndarray:
        return export.run_exported(path, inputs)
