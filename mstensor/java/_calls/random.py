"""The calls of `TensorRandom`. None stands for the default generator of the device that a call works on."""

from typing import Any

from mstensor import nn
from mstensor._functions import generator as generators
from mstensor._functions.generator import Generator
from mstensor._tensor.tensor import Tensor
from mstensor.java._holds import Opaque
from mstensor.java._mode import in_callers_mode

seed = generators.seed


def open_generator(start: int | None, device: str | None) -> Opaque:
    """On the default device for None."""
    return Opaque(Generator(start, device=device))


@in_callers_mode
def draw(generator: Generator | None, method: str, arguments: tuple[Any, ...], code: int | None) -> Tensor:
    """What a method of the generator gives, in the type with that code if there is one."""
    like = next((each.device for each in arguments if isinstance(each, Tensor)), None)
    own = getattr(generator or generators.default_generator(like), method)
    return own(*arguments, **{} if code is None else {"dtype": code})  # type: ignore[no-any-return]


@in_callers_mode
def dropout(generator: Generator | None, x: Tensor, p: float) -> Tensor:
    """As in training."""
    return nn.dropout(x, p, generator=generator)


def get_state(generator: Generator | None) -> Tensor:
    """A copy, which Java may free."""
    return (generator or generators.default_generator()).state


def set_state(generator: Generator | None, state: Tensor) -> None:
    """Go on from a saved state."""
    (generator or generators.default_generator()).state = state
