"""The four calls of an inference loop, with their messages taken apart by position rather than tag by tag.

On a small tensor, the general decoder costs more than the crossing and the work together.
"""

from collections.abc import Callable

from mstensor._base.errors import InvalidTypeError
from mstensor.java import _holds
from mstensor.java._calls import tensor
from mstensor.java._wire import ARRAY, Wire


def _read(wire: Wire, words: list[int]) -> object:
    _, key, _, kind = words
    return tensor.read(_holds.objects[key], kind)


def _write(wire: Wire, words: list[int]) -> None:
    if words[2] != ARRAY:
        raise InvalidTypeError("expected an array, got null")
    _, key, _, kind, location, count = words
    tensor.write(_holds.objects[key], wire.take_array(kind, location, count))


def _create(wire: Wire, words: list[int]) -> int:
    _, name_location, name_size, _, code, _, _, *shape, _, kind, location, count = words
    name = wire.take_text(name_location, name_size)
    return tensor.create(name, code, tuple(shape), wire.take_array(kind, location, count))


def _free(wire: Wire, words: list[int]) -> None:
    tensor.free(words[1])


SHORTCUTS: dict[Callable[..., object], Callable[[Wire, list[int]], object]] = {
    tensor.read: _read,
    tensor.write: _write,
    tensor.create: _create,
    tensor.free: _free,
}
