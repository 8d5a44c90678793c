"""This is what the harness needs of PyTorch beyond the mirror itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from parity.sides.fading import faded, off_tie, off_zero
from parity.sides.side import Call, Results, Side


class Faded(nn.Module):
    def __init__(self, sharp: nn.Module, is_pool: bool) -> None:
        super().__init__()
        self.sharp, self.is_pool = sharp, is_pool

    def forward(self, x: Tensor) -> Tensor:
        y = self.sharp(x)
        with torch.no_grad():
            share = off_tie(nn.functional.pad(x, (1, 1, 1, 1)), y) if self.is_pool else off_zero(y)
        return faded(y, share, Tensor.detach)


class Adapter(Side):
    @contextmanager
    def arithmetic(self) -> Iterator[None]:
        backend, earlier = self.backend, torch.get_default_dtype()
        # Both sides may be PyTorch's, on one device.
        backend.devices.configure(backend.chip, backend.arithmetic)
        if self.compiled:  # past eight shapes of one function, it would run eagerly in silence
            torch.compiler.reset()
        torch.set_default_dtype(torch.float64 if self.precision == "fp64" else torch.float32)
        try:
            yield
        finally:
            torch.set_default_dtype(earlier)

    def faded_layer(self, inner: nn.Module, is_pool: bool) -> nn.Module:
        return Faded(inner, is_pool)

    def faded_function(self, inner: Callable) -> Callable:
        return lambda x: faded(y := inner(x), off_zero(y), Tensor.detach)

    def tensor(self, array: np.ndarray) -> Tensor:
        tensor = self.runtime.to_device(array, self.device)
        return tensor.to(torch.get_default_dtype()) if tensor.is_floating_point() else tensor

    def gradients(self, arrays: Sequence[np.ndarray]) -> Any:
        return tuple(map(self.tensor, arrays))

    def layers(self, network: nn.Module) -> Iterable[tuple[str, nn.Module]]:
        return network.named_modules()

    @torch.no_grad()
    def forward(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[np.ndarray]:
        return [self.runtime.to_numpy(x) for x in self._outputs(call, inputs)]

    def differentiate(
        self, call: Call, inputs: Sequence[Tensor], positions: tuple[int, ...], probe: Tensor
    ) -> Results:
        is_network = isinstance(call.function, nn.Module)
        weights = self.runtime.trained(call.function) if is_network else {}
        leaves = [inputs[position].requires_grad_() for position in positions]
        leaves += weights.values()
        outputs = self._outputs(call, inputs)
        total: Any = sum((x.reshape(-1) * probe[: x.numel()]).sum() for x in outputs)
        if total.requires_grad:
            gradients = torch.autograd.grad(total, leaves, materialize_grads=True)
        else:
            gradients = tuple(torch.zeros_like(leaf) for leaf in leaves)
        arrays = [self.runtime.to_numpy(x) for x in gradients]
        return Results(
            [self.runtime.to_numpy(x) for x in outputs],
            arrays[: len(positions)],
            dict(zip(weights, arrays[len(positions) :], strict=True)),
        )

    def _outputs(self, call: Call, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        arguments = (
            [tuple(inputs[: call.packed]), *inputs[call.packed :]] if call.packed else inputs
        )
        function = self.runtime.compile_graph(call.function, self.compiled)
        outputs = function(*arguments, *call.constants)
        return outputs if isinstance(outputs, tuple) else (outputs,)
