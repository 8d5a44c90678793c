"""A backend is one mirror, on one device, at one precision."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from ugpl.backends.chips import Chip, arithmetic_for
from ugpl.backends.protocol import Outline
from ugpl.backends.ranks import ALONE
from ugpl.config.schema import NetworkSettings
from ugpl.formats.tensors import Weights, require_shapes
from ugpl.models.spec import Spec
from ugpl.system.host import has_bfloat16


class Backend:
    """Each mirror's `backend.py` has a subclass, which fills in these attributes."""

    name: str  # the framework's
    package: str
    runtime: Any
    devices: Any
    compiled = False  # unless the caller says otherwise

    def __init__(
        self, device: str | None = None, compiled: bool | None = None, precision: str | None = None
    ) -> None:
        self.compiled = self.compiled if compiled is None else compiled
        self.device: str = self.devices.select_device(device)
        self.chip: Chip = self.devices.chip_of(self.device)
        self.arithmetic = arithmetic_for(self.name, self.chip, precision)
        self.devices.configure(self.chip, self.arithmetic)
        self.group = ALONE
        self._outlines: dict[tuple, Outline] = {}

    def __str__(self) -> str:
        chip = f" ({self.chip.name})" if self.chip.kind != "cpu" else ""
        ranks = f", with {self.group.size} ranks" if self.group.size > 1 else ""
        return f"{self.name} on {self.device}{chip}, in {self.arithmetic.precision}{ranks}"

    def prefer_bfloat16(self) -> None:
        """Take bfloat16 where it is twice as quick as float32: in PyTorch, on a CPU that has it."""
        if (self.name, self.chip.kind) == ("torch", "cpu") and has_bfloat16():
            self.arithmetic = arithmetic_for(self.name, self.chip, "bf16")

    def find(self, path: str) -> Any:
        """Return the mirror's class or function at a path such as `networks.resnet.ResNet`."""
        file, _, name = path.rpartition(".")
        return getattr(import_module(f"{self.package}.{file}"), name)

    def build(self, spec: Spec, settings: NetworkSettings) -> Any:
        return self.find(spec.network)(*(getattr(settings, x) for x in spec.built_from))

    def outline(self, spec: Spec, settings: NetworkSettings) -> Outline:
        key = spec.kind, *(getattr(settings, x) for x in spec.built_from)
        if key not in self._outlines:
            with self.runtime.without_values():
                network = self.build(spec, settings)
            shapes = {name: tuple(x.shape) for name, x in self.runtime.tensors(network).items()}
            trained = tuple(self.runtime.trained(network))
            self._outlines[key] = Outline(shapes, trained, self.runtime.norms(network))
        return self._outlines[key]

    def prepare(self, network: Any, weights: Weights, training: bool) -> Any:
        """Load a network's weights, fix its device and its mode, and return it."""
        self.write(self.runtime.tensors(network), weights)
        self.runtime.prepare(network, self.device, training, self.arithmetic.precision)
        return network

    def read(self, live: Mapping[str, Any]) -> Weights:
        """Copy the framework's tensors into arrays. This waits for the device."""
        return {name: self.runtime.to_numpy(tensor) for name, tensor in live.items()}

    def write(self, live: Mapping[str, Any], values: Weights) -> None:
        """Copy arrays into the framework's tensors, whose names and shapes they must have."""
        require_shapes(values, {name: tuple(x.shape) for name, x in live.items()}, "The checkpoint")
        for name, tensor in live.items():
            self.runtime.assign(tensor, values[name])

    def release(self) -> None:
        """Free the memory of trainers and predictors that are no longer in use."""
        self.runtime.release_memory()
