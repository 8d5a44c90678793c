"""This is what the harness needs of MindSpore beyond the mirror itself."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ParameterTuple, Tensor, nn, ops

from parity.sides.fading import faded, off_tie, off_zero
from parity.sides.side import Call, Results, Side


class Faded(nn.Cell):
    def __init__(self, sharp: nn.Cell, is_pool: bool) -> None:
        super().__init__()
        self.sharp, self.is_pool = sharp, is_pool

    def construct(self, x: Tensor) -> Tensor:
        y = self.sharp(x)
        held = ops.stop_gradient(y)
        if self.is_pool:
            share = off_tie(ops.pad(ops.stop_gradient(x), (1, 1, 1, 1)), held)
        else:
            share = off_zero(held)
        return faded(y, share, ops.stop_gradient)


class Probed(nn.Cell):
    """It holds a call in a cell, whose methods the compiler keeps apart from another call's."""

    def __init__(self, call: Call, positions: tuple[int, ...], weights: ParameterTuple) -> None:
        super().__init__(auto_prefix=False)
        self.function, self.constants, self.packed = call
        if positions or weights:
            after_probe = tuple(position + 1 for position in positions) or None
            self.differentiated = ms.value_and_grad(
                self.total, after_probe, weights or None, has_aux=True
            )

    def outputs(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self.packed:
            inputs = (inputs[: self.packed],) + inputs[self.packed :]
        outputs = self.function(*(inputs + self.constants))
        return outputs if isinstance(outputs, tuple) else (outputs,)

    def total(self, probe: Tensor, *inputs: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        outputs = self.outputs(*inputs)
        total = 0
        for x in outputs:
            total = total + (x.reshape(-1) * probe[: x.size]).sum()
        return total, outputs

    def gradients(self, probe: Tensor, *inputs: Tensor) -> Any:
        return self.differentiated(probe, *inputs)


class Adapter(Side):
    def arithmetic(self) -> AbstractContextManager:
        return nullcontext()  # a process has one setting, which the backend has made

    def faded_layer(self, inner: nn.Cell, is_pool: bool) -> nn.Cell:
        return Faded(inner, is_pool)

    def faded_function(self, inner: Callable) -> Callable:
        def function(x: Tensor) -> Tensor:
            y = inner(x)
            return faded(y, off_zero(ops.stop_gradient(y)), ops.stop_gradient)

        return function

    def tensor(self, array: np.ndarray) -> Tensor:
        return self.runtime.to_device(array, self.device)

    def gradients(self, arrays: Sequence[np.ndarray]) -> Any:
        # The compiler would take a plain tuple for a constant.
        return ms.mutable(tuple(map(self.tensor, arrays)))

    def layers(self, network: nn.Cell) -> Iterable[tuple[str, nn.Cell]]:
        return network.cells_and_names()

    def forward(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[np.ndarray]:
        run = self.runtime.compile_graph(Probed(call, (), ()).outputs, self.compiled)
        return [self.runtime.to_numpy(x) for x in run(*inputs)]

    def differentiate(
        self, call: Call, inputs: Sequence[Tensor], positions: tuple[int, ...], probe: Tensor
    ) -> Results:
        weights = self.runtime.trained(call.function) if isinstance(call.function, nn.Cell) else {}
        probed = Probed(call, positions, ParameterTuple(weights.values()))
        run = self.runtime.compile_graph(probed.gradients, self.compiled)
        (_, outputs), gradients = run(probe, *inputs)
        # MindSpore leaves out the level of nesting that it has no use for.
        of_inputs, of_weights = gradients if positions and weights else (gradients, gradients)
        of_inputs = of_inputs if isinstance(of_inputs, tuple) else (of_inputs,)
        to_numpy = self.runtime.to_numpy
        return Results(
            [to_numpy(x) for x in outputs],
            [to_numpy(of_inputs[i]) for i in range(len(positions))],
            {name: to_numpy(of_weights[i]) for i, name in enumerate(weights)},
        )
