"""One side of a comparison is a mirror, on a device, at a precision."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from parity.cases.rows import Build
from parity.checks.structure import FOLDERS
from ugpl.backends.backend import Backend
from ugpl.backends.opening import MIRRORS, open_backend
from ugpl.formats.tensors import Weights
from weights_convert.formats import TITLES

# Half the gap between 1 and the next number. Losses and optimisers stay in fp32.
ROUNDING = {"fp32": 2.0**-24, "tf32": 2.0**-11, "fp16": 2.0**-11, "bf16": 2.0**-8}


class Call(NamedTuple):
    """It stands for `function(*inputs, *constants)`, with the first `packed` inputs
    in one tuple.
    """

    function: Any
    constants: tuple[Any, ...] = ()
    packed: int = 0


class Results(NamedTuple):
    outputs: Sequence[np.ndarray]
    input_gradients: Sequence[np.ndarray]
    gradients: Weights


@dataclass(frozen=True)
class Side(ABC):
    framework: str
    package: str  # the mirror, or a copy with a planted fault
    device: str
    precision: str = "fp32"
    compiled: bool = False

    def find(self, subject: str) -> Any:
        mirror, file = Path(self.runtime.__file__).parent, f"{subject.partition('.')[0]}.py"
        folder = next((f"{x}." for x in FOLDERS if (mirror / x / file).exists()), "")
        return self.backend.find(folder + subject)

    def build(self, call: Build) -> Any:
        arguments = [self.build(x) if isinstance(x, Build) else x for x in call.arguments]
        return self.find(call.subject)(*arguments)

    @property
    def mode(self) -> str:
        return "compiled" if self.compiled else "eager"

    @property
    def runtime(self) -> Any:
        return importlib.import_module(f"{self.package}.runtime")

    @cached_property
    def backend(self) -> Backend:
        mirror = importlib.import_module(f"{self.package}.backend")
        precision = "fp32" if self.precision == "fp64" else self.precision
        return mirror.Backend(self.device.lower(), self.compiled, precision)

    def describe(self) -> dict[str, str]:
        """Return the framework's version and the device's name, for the report."""
        return {
            "framework": f"{TITLES[self.framework]} {version(self.framework)}",
            "device": f"{self.device} ({self.backend.chip.name})",
        }

    @contextmanager
    def fading(self, networks: Iterable[Any]) -> Iterator[None]:
        """Let these networks' gradients fade near each kink, as `fading.py` describes."""
        for _, layer in [x for network in networks for x in self.layers(network)]:
            for name, kind in (("relu", "ReLU"), ("pool", "MaxPool")):
                inner = getattr(layer, name, None)
                if type(inner).__name__ == kind and type(layer).__name__ != kind:
                    setattr(layer, name, self.faded_layer(inner, is_pool=name == "pool"))
        module = importlib.import_module(f"{self.package}.networks.discriminator")
        with patch.object(module, "leaky_relu", self.faded_function(module.leaky_relu)):
            yield

    @abstractmethod
    def faded_layer(self, inner: Any, is_pool: bool) -> Any: ...

    @abstractmethod
    def faded_function(self, inner: Callable) -> Callable: ...

    @abstractmethod
    def arithmetic(self) -> AbstractContextManager:
        """Networks that are built and run inside have this side's precision, and no lower."""

    @abstractmethod
    def tensor(self, array: np.ndarray) -> Any: ...

    @abstractmethod
    def gradients(self, arrays: Sequence[np.ndarray]) -> Any:
        """Return gradients in the form that this mirror's optimisers take."""

    @abstractmethod
    def layers(self, network: Any) -> Iterable[tuple[str, Any]]: ...

    @abstractmethod
    def forward(self, call: Call, inputs: Sequence[Any]) -> Sequence[np.ndarray]: ...

    @abstractmethod
    def differentiate(
        self, call: Call, inputs: Sequence[Any], positions: tuple[int, ...], probe: Any
    ) -> Results:
        """Return gradients of each output's product with the start of `probe`, summed."""


def open_side(framework: str, device: str, precision: str = "fp32") -> Side:
    """An absent framework, device or precision is an error."""
    device = open_backend(framework, device, precision).device
    package = MIRRORS[framework]
    adapter = importlib.import_module(f"parity.sides.{framework}_side").Adapter
    return adapter(framework, package, device, precision)
