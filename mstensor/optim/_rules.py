"""SGD, Adam and AdamW."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from mstensor._base.errors import InvalidValueError
from mstensor._functions.elementwise import expm1, maximum, sqrt
from mstensor._functions.searching import where
from mstensor._ir.symbol import lifted
from mstensor._tensor.tensor import Tensor
from mstensor.optim._clipping import check_setting
from mstensor.optim._optimizer import Optimizer


class SGD(Optimizer):
    """Stochastic gradient descent, with momentum if that is not 0. `max_grad_norm` clips the gradients first."""

    def __init__(
        self,
        parameters: Any,
        lr: float | Tensor = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        max_grad_norm: float | None = None,
    ) -> None:
        self.momentum, self.dampening, self.weight_decay = momentum, dampening, weight_decay
        self.nesterov, self.maximize = nesterov, maximize
        super().__init__(parameters, lr, max_grad_norm)

    def check_settings(self) -> None:
        """Raise if a setting is out of its range."""
        super().check_settings()
        for name in "momentum", "dampening", "weight_decay":
            check_setting(name, getattr(self, name))
        if self.nesterov and (not self.momentum or self.dampening):
            raise InvalidValueError(
                f"expected no dampening with nesterov, got {self.dampening}"
                if self.momentum
                else "expected a momentum before nesterov is set, got 0"
            )

    def slots(self) -> Sequence[str]:
        """Name the state, which is the momentum buffer. Without momentum there is none."""
        return ("step", "momentum_buffer") if self.momentum else ()

    def rule(self, value: Tensor, gradient: Tensor, state: Mapping[str, Tensor], lr: float | Tensor) -> Tensor:
        """Take a step of SGD. As in torch, the first step's gradient is not dampened."""
        gradient = -gradient if self.maximize else gradient
        if self.weight_decay:
            gradient = gradient + value * self.weight_decay
        if self.momentum:
            step, buffer = state["step"], state["momentum_buffer"]
            share = where(step == 0, gradient, gradient * (1 - self.dampening)) if self.dampening else gradient
            buffer[...] = buffer * self.momentum + share
            step[...] = step + 1
            gradient = gradient + buffer * self.momentum if self.nesterov else buffer
        return value - gradient * lr


class Adam(Optimizer):
    """Adam, whose weight decay is added to the gradient. `max_grad_norm` clips the gradients first."""

    def __init__(
        self,
        parameters: Any,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
        max_grad_norm: float | None = None,
    ) -> None:
        self.betas, self.eps, self.weight_decay = betas, eps, weight_decay
        self.amsgrad, self.maximize, self.decoupled_weight_decay = amsgrad, maximize, decoupled_weight_decay
        super().__init__(parameters, lr, max_grad_norm)

    @property
    def betas(self) -> tuple[float, float]:
        """How much of the running mean of the gradient, and of that of its square, each step keeps."""
        return self._first_beta, self._second_beta

    @betas.setter
    def betas(self, pair: tuple[float, float]) -> None:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InvalidValueError(f"expected two numbers as betas, got {pair!r}")
        # As attributes they can change without a new trace, which the items of a tuple cannot.
        self._first_beta, self._second_beta = pair

    def check_settings(self) -> None:
        """Raise if a setting is out of its range."""
        super().check_settings()
        for beta in self.betas:
            check_setting("each of betas", beta, "from 0 to below 1", lambda each: 0 <= each < 1)
        check_setting("eps", self.eps)
        check_setting("weight_decay", self.weight_decay)

    def slots(self) -> Sequence[str]:
        """The count of steps, and the running means of the gradient and of its square."""
        return "step", "exp_avg", "exp_avg_sq", *["max_exp_avg_sq"] * bool(self.amsgrad)

    def rule(self, value: Tensor, gradient: Tensor, state: Mapping[str, Tensor], lr: float | Tensor) -> Tensor:
        """Take a step of Adam, with both running means corrected for their bias towards 0."""
        gradient = -gradient if self.maximize else gradient
        if self.weight_decay and self.decoupled_weight_decay:
            value = value * (1 - lr * self.weight_decay)
        elif self.weight_decay:
            gradient = gradient + value * self.weight_decay
        (first, second), step, mean, square = self.betas, state["step"], state["exp_avg"], state["exp_avg_sq"]
        step[...] = step + 1
        mean[...] = mean + (gradient - mean) * (1 - first)
        square[...] = square * second + gradient * (1 - second) * gradient
        if self.amsgrad:
            state["max_exp_avg_sq"][...] = maximum(state["max_exp_avg_sq"], square)
            square = state["max_exp_avg_sq"]
        # 1 - beta ** step, which written so would lose three digits in float32.
        mean_share, square_share = (-expm1(step.astype(value.dtype) * lifted(_log, each)) for each in self.betas)
        return value - mean * (lr / mean_share) / (sqrt(square) * (1 / sqrt(square_share)) + self.eps)


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly."""

    def __init__(
        self,
        parameters: Any,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        max_grad_norm: float | None = None,
    ) -> None:
        settings = lr, betas, eps, weight_decay, amsgrad
        super().__init__(
            parameters, *settings, maximize=maximize, decoupled_weight_decay=True, max_grad_norm=max_grad_norm
        )


def _log(beta: float) -> float:
    return math.log(max(beta, 1e-300))
