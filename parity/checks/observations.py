"""One side's observations are a sketch of each quantity of each layer, in execution order."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from parity.checks.sketch import sketch
from ugpl.formats.tensors import Weights

ITSELF = "itself"  # the name of a case's outermost module
FORWARD = ("activation", "statistics", "output", "loss")  # the rest come from a backward pass


class Key(NamedTuple):
    step: int  # from 1, or 0 in a case that has no steps
    quantity: str
    layer: str

    def __str__(self) -> str:
        return f"step {self.step}, " * bool(self.step) + f"{self.quantity} of {self.layer}"


class Observations(dict[Key, np.ndarray]):
    def watching(self) -> AbstractContextManager:
        """A trace runs inside this, so that a subclass can see more of it."""
        return nullcontext()

    def add(self, step: int, quantity: str, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
        for layer, array in arrays:
            self[Key(step, quantity, layer)] = sketch(array)

    def add_layers(self, step: int, quantity: str, tensors: Weights) -> None:
        """A layer's tensors count as one: by itself, a bias's gradient may be all rounding."""
        layers: dict[str, list[np.ndarray]] = {}
        for name in sorted(tensors):
            layers.setdefault(name.rpartition(".")[0] or ITSELF, []).append(tensors[name].ravel())
        ran = [key.layer for key in self if key.quantity == "activation"]
        places = {layer: place for place, layer in enumerate(ran)}
        ordered = sorted(layers, key=lambda x: places.get(x, -1), reverse=quantity not in FORWARD)
        self.add(step, quantity, ((layer, np.concatenate(layers[layer])) for layer in ordered))

    def add_changes(self, step: int, quantity: str, before: Weights, after: Weights) -> None:
        """The change shows what the value would hide: a step moves a weight by very little."""
        names = [name for name in after if ("running_" in name) == (quantity == "statistics")]
        self.add_layers(step, quantity, {name: after[name] - before[name] for name in names})

    def add_state(self, step: int, state: Weights, network: str = "") -> None:
        """Add an optimiser's state, which is keyed `<slot>.<parameter>`."""
        slots: dict[str, Weights] = {}
        for name, value in state.items():
            slot, _, parameter = name.partition(".")
            slots.setdefault(slot, {})[network + parameter] = value
        for slot, tensors in slots.items():
            self.add_layers(step, slot, tensors)
