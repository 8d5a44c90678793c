"""This module runs a row of the table on one side."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from parity.cases.draws import draw_input, draw_weights, generator
from parity.cases.rows import (
    SMOOTH,
    Build,
    Function,
    Input,
    Module,
    Prediction,
    Scaling,
    Steps,
    Updates,
)
from parity.checks.clearance import NUDGE, Planner
from parity.checks.observations import Observations
from parity.sides.side import Call, Results, Side
from parity.sides.trace import tracing
from ugpl.backends.constants import STEADY_STEPS
from ugpl.backends.predictor import predictors_of
from ugpl.backends.trainer import Trainer
from ugpl.config.schema import Config
from ugpl.formats.checkpoint import Trunk
from ugpl.formats.tensors import Weights
from ugpl.models.initial import inherited
from ugpl.models.registry import SPECS, checkpoint_of, stage_spec
from ugpl.models.spec import FEATURES, MASK, MOTION, TOKENS, Inputs, shape_of
from ugpl.models.task import Arrays
from ugpl.training.schedule import rate_factor, total_steps

PROBE = generator("probe").normal(0, 1, 2**16).astype(np.float32)
EPOCH_STEPS = 2
OPTIMIZED = Build("layers.Head", (3, (4,)))  # convolutions, a bias, gamma and beta
SGD_RATE, ADAM_RATE = 0.02, 3e-3


def call_inputs(case: Function | Module, draw: int) -> list[np.ndarray]:
    return [draw_input(spec, case.seed, draw, i) for i, spec in enumerate(case.inputs)]


def smooth_positions(case: Function | Module) -> tuple[int, ...]:
    return tuple(i for i, spec in enumerate(case.inputs) if spec.kind in SMOOTH)


def add_results(seen: Observations, case: Function | Module, results: Results) -> None:
    seen.add(0, "output", ((f"result {i + 1}", x) for i, x in enumerate(results.outputs)))
    seen.add_layers(0, "gradient", results.gradients)
    inputs = (f"input {position + 1}" for position in smooth_positions(case))
    seen.add(0, "gradient", zip(inputs, results.input_gradients, strict=False))


class Run:
    def __init__(self, side: Side, planner: Planner, seen: Observations) -> None:
        self.side, self.planner, self.runtime = side, planner, side.runtime
        self.backend, self.seen = side.backend, seen

    def call(self, case: Function | Module) -> None:
        side, positions = self.side, smooth_positions(case)
        if isinstance(case, Module):
            network = self._loaded(Build(case.subject, case.arguments), case.training)
            call, networks, backward = Call(network), {"": network}, case.gradients
        else:
            call = Call(side.find(case.subject), case.constants, case.packed)
            networks, backward = {}, bool(positions)

        def inputs(draw: int) -> list[Any]:
            return [side.tensor(array) for array in call_inputs(case, draw)]

        live = self._live(networks)
        draw = self._clear(0, live, lambda x: side.forward(call, inputs(x))) if backward else 0
        statistics = {name: x for name, x in live.items() if "running_" in name}
        before = self.backend.read(statistics)
        with self._tracing(networks, 0):
            if backward:
                results = side.differentiate(call, inputs(draw), positions, side.tensor(PROBE))
            else:
                results = Results(side.forward(call, inputs(draw)), [], {})
        self.seen.add_changes(0, "statistics", before, self.backend.read(statistics))
        add_results(self.seen, case, results)

    def updates(self, case: Updates) -> None:
        network = self._loaded(OPTIMIZED, training=True)
        optimizer = self.side.find(case.subject)(network, case.optimizer)
        if case.resumed:
            self.backend.write(optimizer.state, _used_state(self.backend.read(optimizer.state), 1))
        steps = range(total_steps(case.schedule, EPOCH_STEPS))
        rates = [case.schedule.rate * rate_factor(case.schedule, x, EPOCH_STEPS) for x in steps]
        self._update(network, optimizer, rates, case.gradient)

    def _update(
        self, network: Any, optimizer: Any, rates: Sequence[float], gradient: float, name: str = ""
    ) -> None:
        side, live = self.side, self._live({name: network})
        update = self.runtime.compile_graph(optimizer.update, side.compiled)
        for step, rate in enumerate(rates, 1):
            before = self.backend.read(live)
            gradients = [
                draw_input(Input("normal", before[name + x].shape, gradient), x, step)
                for x in optimizer.names
            ]
            update(side.gradients(gradients), self.runtime.scalar(rate))
            self.seen.add_state(step, self.backend.read(optimizer.state), name)
            self.seen.add_changes(step, "update", before, self.backend.read(live))

    def scaling(self, case: Scaling) -> None:
        side, runtime = self.side, self.runtime
        scaler = side.find(case.subject)(True, 1, side.device)
        start = {"scale": case.scale, "steady": STEADY_STEPS - 2, "skipped": 0}
        self.backend.write(
            scaler.state, {name: np.array(x, np.float32) for name, x in start.items()}
        )
        unscale = runtime.compile_graph(scaler.unscale_and_reduce, side.compiled)
        for step, extreme in enumerate(case.extremes, 1):
            gradients = [draw_input(Input("normal", (n, 3)), case.seed, step, n) for n in (2, 5)]
            gradients[step % 2][1, 1] = extreme
            true, finite = unscale(side.gradients(gradients))
            seen = self.backend.read(scaler.state | {"taken": finite})
            if seen["taken"]:
                seen |= {f"gradient {i + 1}": runtime.to_numpy(x) for i, x in enumerate(true)}
            self.seen.add(step, "output", ((name, x.astype(float)) for name, x in seen.items()))

    def prediction(self, case: Prediction) -> None:
        spec, outputs = SPECS[case.kind], {}
        weights = draw_weights(self.backend.outline(spec, case.config).shapes)
        checkpoint = checkpoint_of(spec, case.config, weights)
        if spec.whole:
            trunk = self._loaded(Build("dinov2.DinoV2", (case.config.architecture,)), False)
            frozen = draw_weights(
                {k: tuple(x.shape) for k, x in self.runtime.tensors(trunk).items()}
            )
            checkpoint = replace(checkpoint, trunk=Trunk(None, weights=frozen))
        predictors = predictors_of(self.backend, checkpoint)

        def run(entry: str, draw: int) -> np.ndarray:
            inputs = _batch(spec.entries[entry], 4, case, draw)
            features = {x: earlier for x in spec.entries[entry] if x not in inputs}
            return predictors(entry)(**inputs, **features)

        earlier = np.empty(0)  # an entry point that takes features follows the one that gives them
        for index, entry in enumerate(spec.entries):
            outputs[f"{entry}()"] = run(entry, self._clear(index, {}, partial(run, entry)))
            earlier = earlier if FEATURES in spec.entries[entry].values() else outputs[f"{entry}()"]
        self.seen.add(0, "output", outputs.items())

    def steps(self, case: Steps) -> None:
        trainer = self._warmed(self._trainer(case.config, case.stage, {}))
        for index, name in enumerate(case.steps):
            inputs = trainer.spec.steps[name].inputs
            batch = partial(_batch, inputs, case.batch, case, index + 1)
            draw = self._clear(index, *self._scouting(trainer, case.config, name, batch))
            self._step(trainer, case.steps[: index + 1], batch(draw))

    def _trainer(self, config: Config, stage: str, given: Mapping[str, Weights]) -> Trainer:
        """Networks that are not `given`, by their roles, take what they can from those that are."""
        weights = {}
        for role, spec in stage_spec(config, stage).with_adversary.items():
            shapes = self.backend.outline(spec, config).shapes
            weights[role] = given.get(role) or (
                draw_weights(shapes, training=True) | inherited(spec, shapes, given)
            )
        return Trainer(self.backend, config, stage, weights)

    def _warmed(self, trainer: Trainer) -> Trainer:
        for adam in (x for x in trainer.optimizers.values() if "steps" in x.state):
            # Adam's very first update is a gradient's sign, which is one more kink.
            self.backend.write(adam.state, _used_state(self.backend.read(adam.state), 1e-3))
        return trainer

    def _scouting(
        self, trainer: Trainer, config: Config, name: str, batch: Callable[[int], Arrays]
    ) -> tuple[dict[str, Any], Callable[[int], None]]:
        """Return what a planner needs: the live tensors, and a step's forward pass on a draw."""
        networks, spec = _prefixed(trainer), trainer.spec.steps[name]

        def forward(draw: int) -> None:
            inputs = [self.side.tensor(array) for array in batch(draw).values()]
            for loss in filter(None, (spec.loss, spec.adversary_loss)):
                results = self.backend.find(loss)(*networks.values(), config.method, *inputs)
                inputs = results[len(spec.losses) :]

        return self._live(networks), forward

    def _step(self, trainer: Trainer, names: Sequence[str], batch: Arrays) -> None:
        """Take the last of these steps. The first of each name is traced."""
        name, step, networks = names[-1], len(names), _prefixed(trainer)
        live = self._live(networks)
        before = self.backend.read(live)
        # A rate that changes shows one that was frozen into a compiled graph.
        rates = {
            role: (ADAM_RATE if "steps" in optimizer.state else SGD_RATE) / step
            for role, optimizer in trainer.optimizers.items()
        }
        with self._tracing(networks, step) if name not in names[:-1] else nullcontext():
            trainer.step(name, batch, rates)
        after = self.backend.read(live)
        self.seen.add_changes(step, "statistics", before, after)
        losses = trainer.read_metrics()[0].items()
        self.seen.add(step, "loss", ((name, np.array(loss)) for name, loss in losses))
        for name, state in trainer.optimizer_state().items():
            self.seen.add_state(step, state, f"{name}.")
        self.seen.add_changes(step, "update", before, after)

    def _loaded(self, build: Build, training: bool) -> Any:
        network = self.side.build(build)
        shapes = {name: tuple(x.shape) for name, x in self.runtime.tensors(network).items()}
        return self.backend.prepare(network, draw_weights(shapes, training), training)

    def _live(self, networks: Mapping[str, Any]) -> dict[str, Any]:
        return {
            prefix + name: tensor
            for prefix, network in networks.items()
            for name, tensor in self.runtime.tensors(network).items()
        }

    def _clear(self, index: int, live: Mapping[str, Any], forward: Callable[[int], object]) -> int:
        """Nudge this side's own biases, and return the draw of the inputs to take."""
        clearance = self.planner(index, live, forward)
        biases = {name: live[name] for name in clearance.nudges if name in live}
        values = self.backend.read(biases)
        nudged = {name: x + clearance.nudges[name] * NUDGE for name, x in values.items()}
        self.backend.write(biases, nudged)
        return clearance.draw

    def _tracing(self, networks: Mapping[str, Any], step: int) -> AbstractContextManager:
        """Compiled code returns nothing to Python. Its BatchNorm statistics stand in."""
        return (
            nullcontext() if self.side.compiled else tracing(self.side, networks, self.seen, step)
        )


def _prefixed(trainer: Trainer) -> dict[str, Any]:
    return {f"{role}.": network for role, network in trainer.networks.items()}


def _batch(inputs: Inputs, count: int, case: Prediction | Steps, *names: object) -> Arrays:
    specs = {
        MASK: Input("mask8", (count, 1, *case.size)),
        TOKENS: Input("tokens", (count, *shape_of(TOKENS, case.config.architecture))),
        MOTION: Input("picture", (count, *shape_of(MOTION, case.config.architecture))),
    }
    picture = Input("picture", (count, 3, *case.size))
    return {
        name: draw_input(specs.get(kind, picture), name, case.seed, *names)
        for name, kind in inputs.items()
        if kind is not FEATURES
    }


def _used_state(fresh: Weights, gradient: float) -> Weights:
    """Return an optimiser's state as a hundred steps on gradients of this scale might leave it."""
    used = {}
    for name, zeros in fresh.items():
        value = draw_input(Input("normal", zeros.shape, gradient), name)
        used[name] = gradient**2 + value**2 if name.startswith("square") else value
    return used | {"steps": np.array(100, np.float32)} if "steps" in used else used
