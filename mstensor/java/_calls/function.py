"""The calls behind `PythonFunction` and `PythonObject`."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from mstensor._backends.devices import resolve_device
from mstensor._base.errors import ExportError, InvalidTypeError, InvalidValueError
from mstensor._functions.creation import from_dlpack, tensor
from mstensor._tensor.tensor import Tensor
from mstensor.java._class_path import CLASS_PATH
from mstensor.java._errors import in_users_code
from mstensor.java._holds import Opaque
from mstensor.java._wire import dict_of

_DEEPEST = 100
_MOST_VALUES = 30_000_000
_NESTING = list, tuple, dict
_PLAIN = frozenset((type(None), bool, int, float, str))


class _Boxed:
    """What Java holds of an object. Bare, a tuple, a dict or an array of bytes would pass for one that Java sent."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


def find(name: str | None, loaders: Sequence[Any]) -> Opaque:
    """The function that `module:name` means."""
    if name is None or ":" not in name:
        raise InvalidValueError(f"expected a function as 'module:name', got {name!r}")
    function = _resolve(name, loaders)
    if not callable(function):
        raise InvalidTypeError(f"expected {name!r} to be a function, got {type(function).__name__}")
    return _held(function)


def find_object(name: str | None, loaders: Sequence[Any]) -> Opaque:
    """What `module` or `module:name` means. `loaders` are weak references to the caller's class loaders."""
    if name is None:
        raise InvalidValueError("expected 'module' or 'module:name', got null")
    return _held(_resolve(name, loaders))


def invoke(
    target: _Boxed, method: str | None, arguments: Sequence[Any], keywords: Mapping[str, Any], converts: bool
) -> tuple[object]:
    """The result of calling `target`, or a method of it: in Java's form if it `converts`, else as it is."""
    tensors: list[Tensor] = []
    positional, named = _from_java(arguments, tensors), _from_java(keywords, tensors)
    with in_users_code():
        returned = (target.value if method is None else getattr(target.value, method))(*positional, **named)
    return _result(returned, tensors) if converts else (_held(returned),)


def attribute(target: _Boxed, name: str) -> tuple[object]:
    """An attribute's value."""
    with in_users_code():
        value = getattr(target.value, name)
    return _result(value, ())


def text(target: _Boxed) -> str:
    """For `toString`."""
    return str(target.value)


def call(function: _Boxed, arguments: Sequence[Tensor] | None) -> list[Tensor]:
    """The function's results, each as a tensor that Java may free without harm to any other."""
    if arguments is None or not all(isinstance(each, Tensor) for each in arguments):
        raise InvalidTypeError("expected tensors as the arguments, got null")
    with in_users_code():
        returned = function.value(*arguments)
    results = returned if isinstance(returned, list | tuple) else [] if returned is None else [returned]
    return [_for_java(each, arguments) for each in results]


def _resolve(name: str, loaders: Sequence[Any]) -> object:
    with in_users_code():
        return CLASS_PATH.resolve(name, loaders)


def _from_java(value: Any, tensors: list[Tensor]) -> Any:
    """The wire's value as Python's libraries expect it. Its tensors are added to `tensors`."""
    kind = type(value)
    if kind is tuple:
        return [each if type(each) in _PLAIN else _from_java(each, tensors) for each in value]
    if kind is dict:
        return dict_of([_key_from_java(key) for key in value], [_from_java(each, tensors) for each in value.values()])
    if kind is np.ndarray and value.dtype == np.uint8:
        return value.tobytes()
    if kind is _Boxed:
        value = value.value
    if type(value) is Tensor:
        tensors.append(value)
    return value


def _key_from_java(key: Any) -> object:
    if type(key) is tuple:
        return tuple(map(_key_from_java, key))
    return key.value if type(key) is _Boxed else key


def _result(value: object, arguments: Sequence[Tensor]) -> tuple[object]:
    if isinstance(value, _NESTING) and (count := _count_values(value, 1, {})) > _MOST_VALUES:
        raise InvalidValueError(
            f"expected a result of at most {_MOST_VALUES} values, got {count}: return an array, or use invokeForObject"
        )
    return (_to_java(value, arguments),)


def _count_values(nest: Any, depth: int, counts: dict[tuple[int, int], int]) -> int:
    """How many a copy has. It is quick even where a few lists that share each other would make billions."""
    if depth > _DEEPEST:
        raise InvalidValueError(f"expected a result nested at most {_DEEPEST} deep, got a deeper or a cyclic one")
    key = id(nest), depth
    if key not in counts:
        inner = [each for each in (nest.values() if isinstance(nest, dict) else nest) if isinstance(each, _NESTING)]
        counts[key] = len(nest) + sum(_count_values(each, depth + 1, counts) for each in inner)
    return counts[key]


def _to_java(value: Any, arguments: Sequence[Tensor]) -> object:
    """A result as the wire takes it."""
    if isinstance(value, list | tuple):
        return [each if type(each) in _PLAIN else _to_java(each, arguments) for each in value]
    if isinstance(value, dict):
        return {_to_java_key(key): _to_java(each, arguments) for key, each in value.items()}
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(bytes(value), np.uint8)
    if _is_scalar(value):
        return value
    if isinstance(value, Tensor):
        return _for_java(value, arguments)
    if hasattr(type(value), "__dlpack__") and not isinstance(value, np.ma.MaskedArray):
        with suppress(InvalidTypeError, InvalidValueError, ExportError):  # An array of text, say, stays an object.
            return _for_java(value, arguments)
    return _held(value)


def _held(value: object) -> Opaque:
    return Opaque(_Boxed(value), value.nbytes if isinstance(value, np.ndarray | Tensor) else 0)


def _to_java_key(key: object) -> object:
    if isinstance(key, tuple):
        return tuple(map(_to_java_key, key))
    return key if _is_scalar(key) else _held(key)


def _is_scalar(value: object) -> bool:
    if isinstance(value, np.generic):
        return value.dtype.kind in "biufU"
    return value is None or isinstance(value, int | float | str)


def _for_java(result: object, arguments: Sequence[Tensor]) -> Tensor:
    if isinstance(result, Tensor):
        # Neither copies the data. The first outlives the argument, and the second spares a tensor that Python keeps.
        is_argument = any(result._root() is each._root() for each in arguments)
        return copy.copy(result) if is_argument else result.reshape(result.shape)
    device = arguments[0].device if arguments else resolve_device(None)
    if isinstance(result, bool | int | float | np.generic):
        return tensor(result, device=device)
    if hasattr(result, "__dlpack__"):
        return from_dlpack(result, device=device)
    raise InvalidTypeError(f"expected tensors, arrays or numbers as the results, got {type(result).__name__}")
