"""SGD and Adam take their gradients and their learning rate at each step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from torch_ref.runtime import trained
from ugpl.backends.protocol import OptimizerSpec

TORCH_SLOTS = {"momentum": "momentum_buffer", "mean": "exp_avg", "square": "exp_avg_sq"}


class Optimizer:
    inner: Any  # one of torch.optim
    state: dict[str, Tensor]  # live tensors, as <slot>.<parameter>

    def __init__(self, network: nn.Module) -> None:
        self.names, self.weights = zip(*trained(network).items(), strict=True)
        self.state = {}

    def add_slot(self, slot: str) -> None:
        """PyTorch makes its state at the first step. Made now, it can be loaded before that."""
        for name, weight in zip(self.names, self.weights, strict=True):
            zeros = torch.zeros_like(weight)
            self.state[f"{slot}.{name}"] = self.inner.state[weight][TORCH_SLOTS[slot]] = zeros

    def update(self, gradients: Sequence[Tensor], rate: float) -> None:
        """Take one step. The gradients are in the order of `weights`."""
        for weight, gradient in zip(self.weights, gradients, strict=True):
            alike = gradient.stride() == weight.stride()  # a fused kernel ignores strides
            weight.grad = gradient if alike else torch.empty_like(weight).copy_(gradient)
        self.inner.param_groups[0]["lr"] = rate
        # The gradients stay until the next step. Freed now, they would let the allocator hand the
        # step's pages back to the system, and a step on a CPU would take a tenth longer.
        self.inner.step()


class SGD(Optimizer):
    """It has momentum, and weight decay on every parameter."""

    def __init__(self, network: nn.Module, spec: OptimizerSpec) -> None:
        super().__init__(network)
        self.inner = torch.optim.SGD(
            self.weights,
            momentum=spec.momentum,
            weight_decay=spec.weight_decay,
            nesterov=spec.nesterov,
            fused=True,
        )
        self.add_slot("momentum")


class Adam(Optimizer):
    """Its weight decay is decoupled, as in AdamW. Epsilon is added after the bias correction."""

    def __init__(self, network: nn.Module, spec: OptimizerSpec) -> None:
        super().__init__(network)
        self.inner = torch.optim.AdamW(self.weights, weight_decay=spec.weight_decay, fused=True)
        self.add_slot("mean")
        self.add_slot("square")
        # PyTorch counts steps for each parameter, but here all move together.
        self.counts = torch.zeros(
            len(self.weights), dtype=torch.float32, device=self.weights[0].device
        )
        self.state["steps"] = self.counts[0]
        for index, weight in enumerate(self.weights):
            self.inner.state[weight]["step"] = self.counts[index]

    def update(self, gradients: Sequence[Tensor], rate: float) -> None:
        self.counts[1:].copy_(self.counts[:1])
        super().update(gradients, rate)
