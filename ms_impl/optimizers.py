"""SGD and Adam take their gradients and their learning rate at each step."""

import math
from collections.abc import Sequence

import mindspore as ms
import numpy as np
from mindspore import Parameter, ParameterTuple, Tensor, nn, ops

from ms_impl.runtime import trained
from ugpl.backends.protocol import OptimizerSpec


class Optimizer(nn.Cell):
    def __init__(self, network: nn.Cell) -> None:
        super().__init__(auto_prefix=False)
        self.names, weights = zip(*trained(network).items(), strict=True)
        self.weights = ParameterTuple(weights)
        self.state: dict[str, Parameter] = {}  # live tensors, as <slot>.<parameter>

    def add_slot(self, slot: str) -> ParameterTuple:
        zeros = self.weights.clone(prefix=slot, init="zeros")
        self.state.update({f"{slot}.{name}": x for name, x in zip(self.names, zeros, strict=True)})
        return zeros

    def update(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        """Take one step. The gradients are in the order of `weights`."""
        raise NotImplementedError


class SGD(Optimizer):
    """It has momentum, and decays every parameter, whereas nn.SGD spares gamma and beta."""

    def __init__(self, network: nn.Cell, spec: OptimizerSpec) -> None:
        super().__init__(network)
        self.apply_sgd = ops.SGD(dampening=0.0, weight_decay=0.0, nesterov=spec.nesterov)
        self.weight_decay = spec.weight_decay
        self.momentum = Tensor(spec.momentum, ms.float32)
        self.velocities = self.add_slot("momentum")
        # Where this is positive, the operator overwrites the velocity, a loaded one too.
        self.restart = self.weights.clone(prefix="restart", init="zeros")

    def update(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        for i, weight in enumerate(self.weights):
            decayed = gradients[i] + self.weight_decay * weight
            self.apply_sgd(
                weight, decayed, rate, self.velocities[i], self.momentum, self.restart[i]
            )


class Adam(Optimizer):
    """Its weight decay is decoupled, as in AdamW. Epsilon is added after the bias correction."""

    def __init__(self, network: nn.Cell, spec: OptimizerSpec) -> None:
        super().__init__(network)
        self.betas, self.epsilon, self.decay = (0.9, 0.999), 1e-8, spec.weight_decay
        # Worked out here: the compiler subtracts in float32, and 1 - 0.999 loses two digits there.
        self.shares = tuple(1 - beta for beta in self.betas)
        self.log_betas = tuple(math.log(beta) for beta in self.betas)
        self.means = self.add_slot("mean")
        self.squares = self.add_slot("square")
        name = f"steps.{self.names[0]}"  # one graph may hold two Adams, and needs unique names
        self.steps = Parameter(np.zeros((), np.float32), name=name, requires_grad=False)
        self.state["steps"] = self.steps

    def update(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        steps = self.steps + 1
        ops.assign(self.steps, steps)
        # 1 - beta ** steps, to float32's last digits. On CPU, ops.expm1 loses two near 0, and
        # ops.tanh as many far from it.
        exponents = ops.stack([log_beta * steps for log_beta in self.log_betas])
        half = ops.tanh(-0.5 * exponents)
        biases = ops.select(exponents > -1, 2 * half / (1 + half), 1 - ops.exp(exponents))
        mean_bias, square_bias = biases[0], biases[1]
        for i, weight in enumerate(self.weights):
            gradient = gradients[i]
            mean = self.betas[0] * self.means[i] + self.shares[0] * gradient
            square = self.betas[1] * self.squares[i] + self.shares[1] * gradient * gradient
            ops.assign(self.means[i], mean)
            ops.assign(self.squares[i], square)
            scale = ops.sqrt(square / square_bias) + self.epsilon
            kept = weight - rate * self.decay * weight if self.decay else weight
            ops.assign(weight, kept - rate / mean_bias * mean / scale)
