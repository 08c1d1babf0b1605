"""The four calls of an inference loop, with their messages taken apart by position rather than tag by tag.

On a small tensor, the general decoder costs more than the crossing and the work together.
"""

from collections.abc import Callable

from mstensor._base.errors import InvalidTypeError
from mstensor.java import _holds
from mstensor.java._calls import tensor
from mstensor.java._wire import ARRAY, HEADER_WORDS, Wire

# A message without arrays or text starts right after the header, with a tag before each value.
_FIRST, _SECOND = HEADER_WORDS + 1, HEADER_WORDS + 3


def _read(wire: Wire) -> object:
    return tensor.read(_holds.objects[wire.header[_FIRST]], wire.header[_SECOND])


def _write(wire: Wire) -> None:
    words = wire.take_words()
    if words[2] != ARRAY:
        raise InvalidTypeError("expected an array, got null")
    _, key, _, kind, location, count = words
    tensor.write(_holds.objects[key], wire.take_array(kind, location, count))


def _create(wire: Wire) -> int:
    words = wire.take_words()
    name, data = wire.take_text(words[1], words[2]), wire.take_array(words[-3], words[-2], words[-1])
    return tensor.create(name, words[4], tuple(words[7:-4]), data)


def _free(wire: Wire) -> None:
    tensor.free(wire.header[_FIRST])


SHORTCUTS: dict[Callable[..., object], Callable[[Wire], object]] = {
    tensor.read: _read,
    tensor.write: _write,
    tensor.create: _create,
    tensor.free: _free,
}
