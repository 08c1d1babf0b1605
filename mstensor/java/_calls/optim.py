"""The calls of `com.mindspore.train.Optimizer`. Inside a compiled function they run within its trace."""

from collections.abc import Callable
from typing import Any

from mstensor import optim
from mstensor._base.errors import InvalidValueError
from mstensor._tensor.tensor import Tensor
from mstensor.java._holds import Opaque
from mstensor.optim import Optimizer

clip_grad_norm = optim.clip_grad_norm
save, load = Optimizer.save, Optimizer.load


def open_optimizer(kind: str, parameters: dict[str, Tensor], lr: float) -> Opaque:
    """`kind` is the name of a class of `mstensor.optim`."""
    optimizer = getattr(optim, kind)(parameters, lr)
    return Opaque(optimizer, sum(each.nbytes for each in optimizer.state.values()))


def get_lr(optimizer: Optimizer) -> float:
    """The learning rate."""
    return float(optimizer.lr)


def configure(optimizer: Optimizer, name: str, value: Any) -> None:
    """Change a setting. One that does not fit leaves the optimiser as it was."""
    if not hasattr(optimizer, name):
        raise InvalidValueError(f"expected a setting of {type(optimizer).__name__}, got {name}")
    before = getattr(optimizer, name)
    setattr(optimizer, name, value)
    try:
        optimizer.check_settings()
    except BaseException:
        setattr(optimizer, name, before)
        raise


def step(optimizer: Optimizer, gradients: dict[str, Tensor | None]) -> None:
    """One update."""
    optimizer.step(gradients)


def minimize(optimizer: Optimizer, loss: Callable[[], Tensor]) -> Tensor:
    """The loss before the update."""
    return optimizer.minimize(loss)


def get_state(optimizer: Optimizer) -> dict[str, Tensor]:
    """Copies, which Java may free."""
    return {name: each.copy() for name, each in optimizer.state.items()}


def set_state(optimizer: Optimizer, state: dict[str, Tensor]) -> None:
    """Go on from a saved state."""
    optimizer.state = state
