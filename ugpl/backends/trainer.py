"""The trainer holds one stage's networks and optimisers, in either framework."""

from collections.abc import Mapping, Sequence
from typing import Any

from ugpl.backends.backend import Backend
from ugpl.backends.protocol import STATISTICS, OptimizerSpec
from ugpl.config.schema import Config, Method
from ugpl.formats.tensors import Weights
from ugpl.models.registry import stage_spec
from ugpl.models.spec import Step
from ugpl.models.task import Arrays

OPTIMIZERS = {"sgd": "optimizers.SGD", "adam": "optimizers.Adam"}


def optimizer_spec(config: Config, stage: str) -> OptimizerSpec:
    own, method = getattr(config, stage), config.method
    decay = method.weight_decay if own.weight_decay is None else own.weight_decay
    return OptimizerSpec(own.optimizer, decay, method.momentum, method.nesterov)


class Trainer:
    """Every mapping that it takes or returns is keyed by the networks' roles."""

    def __init__(
        self, backend: Backend, config: Config, stage: str, weights: Mapping[str, Weights]
    ) -> None:
        self.backend, self.stage, self.spec = backend, stage, stage_spec(config, stage)
        self.networks, self.optimizers, statistics = {}, {}, []
        for role, spec in self.spec.with_adversary.items():
            network = backend.prepare(backend.build(spec, config), weights[role], training=True)
            optimizer = optimizer_spec(config, stage) if role == stage else OptimizerSpec("adam")
            self.networks[role] = network
            self.optimizers[role] = backend.find(OPTIMIZERS[optimizer.kind])(network, optimizer)
            live = backend.runtime.tensors(network)
            statistics += [x for name, x in live.items() if name.endswith(STATISTICS)]
        ranks, scales = backend.group.size, backend.arithmetic.scales_loss
        self.scaler = backend.find("scaler.Scaler")(scales, ranks, backend.device)
        self.steps = {name: self._step(x, config.method) for name, x in self.spec.steps.items()}
        self._average = statistics and backend.find("ranks.averaging")(statistics, ranks)
        self._unread: list[tuple[Step, Sequence]] = []

    def step(self, name: str, batch: Arrays, rates: Mapping[str, float]) -> None:
        """Update every network once, on a batch of the spec's step of this name."""
        runtime, step = self.backend.runtime, self.spec.steps[name]
        inputs = [runtime.to_device(batch[x], self.backend.device) for x in step.inputs]
        scalars = [runtime.scalar(rates[role]) for role in self.networks]
        self._unread.append((step, self.steps[name].run(*inputs, *scalars)))

    def share_statistics(self) -> None:
        """Average BatchNorm's running statistics over the ranks, which must all call this."""
        if self.backend.group.size > 1 and self._average:
            self._average()

    def read_metrics(self) -> list[dict[str, float]]:
        """Return this rank's losses of each step since the last call. This waits for the device."""
        steps, self._unread = self._unread, []
        adversary = list(self.networks)[1:]  # whose loss comes last, in a step that has one
        return [dict(zip((*x.losses, *adversary), map(float, y), strict=False)) for x, y in steps]

    def weights(self) -> dict[str, Weights]:
        """Return copies of the parameters and BatchNorm statistics."""
        tensors = self.backend.runtime.tensors
        return {role: self.backend.read(tensors(x)) for role, x in self.networks.items()}

    def optimizer_state(self) -> dict[str, Weights]:
        return {role: self.backend.read(x.state) for role, x in self.optimizers.items()}

    def load_optimizer_state(self, state: Mapping[str, Weights]) -> None:
        for role, optimizer in self.optimizers.items():
            self.backend.write(optimizer.state, state[role])

    def scaler_state(self) -> Weights:
        """In float16, return the loss `scale`, the `steady` steps at it, and those `skipped`."""
        return self.backend.read(self.scaler.state)

    def load_scaler_state(self, state: Weights) -> None:
        self.backend.write(self.scaler.state, state)

    def _step(self, step: Step, method: Method) -> Any:
        backend = self.backend
        losses = tuple(backend.find(x) for x in (step.loss, step.adversary_loss) if x)
        constants, optimizers = (*self.networks.values(), method), (*self.optimizers.values(),)
        arguments = losses, constants, len(step.losses), optimizers, self.scaler, backend.compiled
        return backend.find("step.TrainingStep")(*arguments)
