"""Running a case on one side."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from parity.clearance import NUDGE, Planner
from parity.draws import draw_input, draw_weights, generator
from parity.observations import Observations
from parity.rows import (
    SMOOTH,
    Build,
    Case,
    Function,
    Input,
    Module,
    Prediction,
    Scaling,
    Steps,
    Updates,
)
from parity.side import Call, Results, Side
from parity.trace import tracing
from ugpl.backend import INPUTS, NETWORKS, STEADY_STEPS, Batch, Weights
from ugpl.training.schedule import rate_factor, total_steps

PROBE = generator("probe").normal(0, 1, 2**16).astype(np.float32)
EPOCH_STEPS = 2
OPTIMIZED = Build("layers.Head", (3, (4,)))  # convolutions, a bias, gamma and beta
RATES = {"discriminator": 3e-3, "pretrain": 0.02, "labeler": 0.02, "saliency": 0.02, "guided": 3e-3}


def observe(case: Case, side: Side, planner: Planner) -> Observations:
    run = Run(side, planner)
    with side.arithmetic():
        match case:
            case Function() | Module():
                run.call(case)
            case Updates():
                run.updates(case)
            case Scaling():
                run.scaling(case)
            case Prediction():
                run.prediction(case)
            case Steps():
                run.steps(case)
    return run.seen


def call_inputs(case: Function | Module, draw: int) -> list[np.ndarray]:
    return [draw_input(spec, case.name, draw, i) for i, spec in enumerate(case.inputs)]


def smooth_positions(case: Function | Module) -> tuple[int, ...]:
    return tuple(i for i, spec in enumerate(case.inputs) if spec.kind in SMOOTH)


def add_results(seen: Observations, case: Function | Module, results: Results) -> None:
    seen.add(0, "output", ((f"result {i + 1}", x) for i, x in enumerate(results.outputs)))
    seen.add_layers(0, "gradient", results.gradients)
    inputs = (f"input {position + 1}" for position in smooth_positions(case))
    seen.add(0, "gradient", zip(inputs, results.input_gradients, strict=False))


class Run:
    def __init__(self, side: Side, planner: Planner) -> None:
        self.side, self.planner, self.runtime = side, planner, side.runtime
        self.seen = Observations()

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
        before = self.runtime.read(statistics)
        with self._tracing(networks, 0):
            if backward:
                results = side.differentiate(call, inputs(draw), positions, side.tensor(PROBE))
            else:
                results = Results(side.forward(call, inputs(draw)), [], {})
        self.seen.add_changes(0, "statistics", before, self.runtime.read(statistics))
        add_results(self.seen, case, results)

    def updates(self, case: Updates) -> None:
        side, runtime = self.side, self.runtime
        network = self._loaded(OPTIMIZED, training=True)
        optimizer = side.find(case.subject)(network, *[case.method] * bool(case.method))
        if case.resumed:
            runtime.write(optimizer.state, _used_state(runtime.read(optimizer.state), 1))
        update = runtime.compile_graph(optimizer.update, side.compiled)
        live = runtime.tensors(network)
        for step in range(1, total_steps(case.schedule, EPOCH_STEPS) + 1):
            before = runtime.read(live)
            gradients = [
                draw_input(Input("normal", before[name].shape, case.gradient), name, step)
                for name in optimizer.names
            ]
            rate = case.schedule.rate * rate_factor(case.schedule, step - 1, EPOCH_STEPS)
            update(*side.update_arguments(gradients, rate))
            self.seen.add_state(step, runtime.read(optimizer.state))
            self.seen.add_changes(step, "update", before, runtime.read(live))

    def scaling(self, case: Scaling) -> None:
        side, runtime = self.side, self.runtime
        scaler = side.find(case.subject)(True, 1, side.device)
        start = {"scale": case.scale, "steady": STEADY_STEPS - 2, "skipped": 0}
        runtime.write(scaler.state, {name: np.array(x, np.float32) for name, x in start.items()})
        settle = runtime.compile_graph(scaler.settle, side.compiled)
        for step, extreme in enumerate(case.extremes, 1):
            gradients = [draw_input(Input("normal", (n, 3)), case.name, step, n) for n in (2, 5)]
            gradients[step % 2][1, 1] = extreme
            settled, finite = settle(side.update_arguments(gradients, 0)[0])
            seen = runtime.read(scaler.state | {"taken": finite})
            if seen["taken"]:
                seen |= {f"gradient {i + 1}": runtime.to_numpy(x) for i, x in enumerate(settled)}
            self.seen.add(step, "output", ((name, x.astype(float)) for name, x in seen.items()))

    def prediction(self, case: Prediction) -> None:
        backend, architecture, method = (
            self.side.backend,
            case.config.architecture,
            case.config.method,
        )
        weights = draw_weights(backend.shapes(case.network, architecture, method))

        def batch(draw: int, *fields: str) -> list[np.ndarray]:
            return list(_batch(fields, 4, case.size, case.name, draw).values())

        if method.guided:
            predictor = backend.refine_predictor(architecture, weights)
            outputs = {"refine()": predictor.refine(*batch(0, "frame", "prior"))}
        elif case.network == "labeler":
            predictor = backend.label_predictor(architecture, method, weights)
            features = predictor.encode(*batch(0, "reference"))

            def uncertain(draw: int) -> np.ndarray:
                return predictor.uncertain(features, *batch(draw, "mask", "frame", "label"))

            outputs = {
                "encode()": features,
                "label()": predictor.label(features, *batch(0, "mask", "frame")),
                "uncertainty_weight()": uncertain(self._clear(0, {}, uncertain)),
            }
        elif case.network == "saliency":
            predictor = backend.saliency_predictor(architecture, weights)
            outputs = {"predict()": predictor.predict(*batch(0, "frame", "flow"))}
        else:
            predictor = backend.confidence_predictor(architecture, weights)
            outputs = {"predict()": predictor.predict(*batch(0, "label"))}
        self.seen.add(0, "output", outputs.items())

    def steps(self, case: Steps) -> None:
        backend, config = self.side.backend, case.config
        weights = {
            name: draw_weights(
                backend.shapes(name, config.architecture, config.method), training=True
            )
            for name in NETWORKS[case.stage]
        }
        trainer = backend.trainer(case.stage, config, weights)
        for adam in (x for x in trainer.optimizers.values() if "steps" in x.state):
            # Adam's very first update is a gradient's sign, which is one more kink.
            self.runtime.write(adam.state, _used_state(self.runtime.read(adam.state), 1e-3))
        for index in range(len(case.kinds)):
            self._step(case, trainer, index)

    def _step(self, case: Steps, trainer: Any, index: int) -> None:
        kind, step = case.kinds[index], index + 1
        networks = {f"{name}.": network for name, network in trainer.networks.items()}
        live = self._live(networks)

        def batch(draw: int) -> Batch:
            return _batch(INPUTS[case.stage, kind], case.batch, case.size, case.name, step, draw)

        def forward(draw: int) -> None:
            inputs = {name: self.side.tensor(array) for name, array in batch(draw).items()}
            if (case.stage, kind) == ("saliency", "video"):
                prediction = trainer.steps.generator_loss(*inputs.values())[-1]
                trainer.steps.discriminator_loss(prediction, inputs["mask"])
            else:
                getattr(trainer.steps, f"{kind}_loss")(*inputs.values())

        draw = self._clear(index, live, forward)
        before = self.runtime.read(live)
        # A rate that changes shows one that was frozen into a compiled graph.
        rates = {name: RATES.get(kind, RATES[name]) / step for name in trainer.networks}
        with self._tracing(networks, step) if kind not in case.kinds[:index] else nullcontext():
            trainer.step(kind, batch(draw), rates)
        after = self.runtime.read(live)
        self.seen.add_changes(step, "statistics", before, after)
        losses = trainer.read_metrics()[0].items()
        self.seen.add(step, "loss", ((name, np.array(loss)) for name, loss in losses))
        for name, state in trainer.optimizer_state().items():
            self.seen.add_state(step, state, f"{name}.")
        self.seen.add_changes(step, "update", before, after)

    def _loaded(self, build: Build, training: bool) -> Any:
        network = self.side.build(build)
        shapes = {name: tuple(x.shape) for name, x in self.runtime.tensors(network).items()}
        self.side.backend.prepare(network, draw_weights(shapes, training), training)
        return network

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
        values = self.runtime.read(biases)
        nudged = {name: x + clearance.nudges[name] * NUDGE for name, x in values.items()}
        self.runtime.write(biases, nudged)
        return clearance.draw

    def _tracing(self, networks: Mapping[str, Any], step: int) -> AbstractContextManager:
        """Compiled code returns nothing to Python. Its BatchNorm statistics stand in."""
        return (
            nullcontext() if self.side.compiled else tracing(self.side, networks, self.seen, step)
        )


def _batch(fields: tuple[str, ...], count: int, size: tuple[int, int], *names: object) -> Batch:
    mask, picture = Input("mask8", (count, 1, *size)), Input("picture", (count, 3, *size))
    return {
        field: draw_input(
            mask if field.endswith(("mask", "label", "prior")) else picture, field, *names
        )
        for field in fields
    }


def _used_state(fresh: Weights, gradient: float) -> Weights:
    """An optimiser's state as a hundred steps on gradients of this scale might leave it."""
    used = {}
    for name, zeros in fresh.items():
        value = draw_input(Input("normal", zeros.shape, gradient), name)
        used[name] = gradient**2 + value**2 if name.startswith("square") else value
    return used | {"steps": np.array(100, np.float32)} if "steps" in used else used
