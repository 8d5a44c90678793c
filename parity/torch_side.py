"""What the harness needs of PyTorch beyond the mirror itself."""

import platform
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn

from parity.side import Call, Results, Side

HALVES = {"fp16": torch.float16, "bf16": torch.bfloat16}


def _lowered(dtype: torch.dtype) -> type:
    class Convolution(nn.Conv2d):
        def forward(self, x: Tensor) -> Tensor:
            y = self._conv_forward(x.to(dtype), self.weight.to(dtype), None).float()
            return y if self.bias is None else y + self.bias[:, None, None]

    return Convolution


class Adapter(Side):
    def describe(self) -> dict[str, str]:
        on_cpu = self.device == "cpu"
        chip = platform.machine() if on_cpu else torch.cuda.get_device_name(self.device)
        return {"framework": f"PyTorch {torch.__version__}", "device": f"{self.device} ({chip})"}

    @contextmanager
    def arithmetic(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float64 if self.precision == "fp64" else torch.float32)
            cudnn = torch.backends.cudnn  # which lowers float32 to TF32 unless told not to
            stack.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
            cudnn.allow_tf32 = self.precision == "tf32"
            if self.precision in HALVES:
                stack.enter_context(
                    mock.patch.object(nn, "Conv2d", _lowered(HALVES[self.precision]))
                )
            yield

    def tensor(self, array: np.ndarray) -> Tensor:
        tensor = self.runtime.to_device(array, self.device)
        return tensor.to(torch.get_default_dtype()) if tensor.is_floating_point() else tensor

    def update_arguments(self, gradients: Sequence[np.ndarray], rate: float) -> tuple[Any, Any]:
        return tuple(map(self.tensor, gradients)), rate

    def layers(self, network: nn.Module) -> Iterable[tuple[str, nn.Module]]:
        return network.named_modules()

    @torch.no_grad()
    def forward(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[np.ndarray]:
        return [self.runtime.to_numpy(x) for x in self._outputs(call, inputs)]

    def differentiate(
        self, call: Call, inputs: Sequence[Tensor], positions: tuple[int, ...], probe: Tensor
    ) -> Results:
        is_network = isinstance(call.function, nn.Module)
        weights = dict(call.function.named_parameters()) if is_network else {}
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
