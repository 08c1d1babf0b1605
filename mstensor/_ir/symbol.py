"""Numbers that change from call to call of a compiled function."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from mstensor._ir.mode import mode
from mstensor._ir.node import Node, given
from mstensor._ir.spec import Spec

# Gives a value from the numbers of a call.
Formula: TypeAlias = Callable[[Sequence[Any]], Any]
# What a trace took for granted: each formula must give that value again.
Assumptions: TypeAlias = list[tuple[Formula, Any]]


class Symbol:
    """Stands for a number in one trace, and passes for one.

    Arithmetic on it gives symbols, and an op takes it as a leaf of the plan. Whatever else Python learns of it, such as
    the outcome of a comparison or its very value, becomes an assumption. Outside its trace it is only its value.
    """

    __slots__ = ("_assumptions", "_trace", "formula", "value")

    def __init__(self, value: Any, formula: Formula, assumptions: Assumptions, trace: object) -> None:
        self.value, self.formula, self._assumptions, self._trace = value, formula, assumptions, trace

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    @property
    def is_open(self) -> bool:
        """Whether this thread is in its trace."""
        return mode.capture is not None and mode.capture.token is self._trace

    def leaf(self, spec: Spec) -> Node:
        """The scalar that stands for it in a graph."""
        return given(spec).with_params(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(_assumed(_itself, self), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(_assumed(_itself, self), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if method == "__call__" and not options and all(isinstance(each, _NUMBERS) for each in operands):
            return lifted(ufunc, *operands)
        return getattr(ufunc, method)(*map(fixed, operands), **options)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _itself, (fixed(self),)


_NUMBERS = int, float, complex, np.number
_NEVER_RAISING = {getattr(operator, name) for name in "add sub mul neg lt le gt ge eq ne index".split()} | {bool}  # noqa: SIM905


def is_symbol(value: object) -> TypeGuard[Symbol]:
    """`isinstance` would take a symbol for its number."""
    return type(value) is Symbol


def lifted(function: Callable[..., Any], *operands: Any) -> Any:
    """`function(*operands)`: a symbol if it is a number that depends on one."""
    values = [each.value if type(each) is Symbol else each for each in operands]
    source = next((each for each in operands if type(each) is Symbol and each.is_open), None)
    if source is None:
        return function(*values)
    formula = _formula(function, operands)
    result = _noting_errors(source, formula, function, *values)
    if type(result) is bool or not isinstance(result, _NUMBERS):
        source._assumptions.append((formula, result))
        return result
    if function is operator.pow or function is pow:  # Only a power's type depends on the values.
        source._assumptions.append((lambda numbers: type(formula(numbers)), type(result)))
    return Symbol(result, formula, source._assumptions, source._trace)


def as_int(number: Any) -> Any:
    """For a symbol of one of NumPy's integers, one of Python's. Anything else as it is."""
    return lifted(operator.index, number) if type(number) is Symbol and isinstance(number, np.integer) else number


def fixed(number: Any) -> Any:
    """A symbol's value, on which its trace then depends. Anything else as it is."""
    return _assumed(_itself, number) if type(number) is Symbol else number


def _itself(value: Any) -> Any:
    return value


def _assumed(function: Callable[..., Any], symbol: Symbol, *others: Any) -> Any:
    if not symbol.is_open:
        return function(symbol.value, *others)
    formula = _formula(function, (symbol, *others))
    result = _noting_errors(symbol, formula, function, symbol.value, *map(fixed, others))
    symbol._assumptions.append((formula, result))
    return result


def _noting_errors(source: Symbol, formula: Formula, function: Callable[..., Any], *values: Any) -> Any:
    """The traced function may catch an error, and so depends on whether there is one, even if it drops the result."""

    def error_of(numbers: Sequence[Any]) -> type | None:
        try:
            formula(numbers)
        except Exception as error:
            return type(error)
        return None

    try:
        result = function(*values)
    except Exception as error:
        source._assumptions.append((error_of, type(error)))
        raise
    if function not in _NEVER_RAISING:
        source._assumptions.append((error_of, None))
    return result


def _formula(function: Callable[..., Any], operands: Sequence[Any]) -> Formula:
    def part(operand: Any) -> Formula:
        if type(operand) is Symbol and operand.is_open:
            return operand.formula
        value = fixed(operand)
        return lambda _: value

    first, *others = map(part, operands)
    if not others:
        return lambda numbers: function(first(numbers))
    if len(others) == 1:
        (second,) = others
        return lambda numbers: function(first(numbers), second(numbers))
    return lambda numbers: function(first(numbers), *[each(numbers) for each in others])


def _binary(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Symbol, other: Any) -> Any:
        if not isinstance(other, _NUMBERS):
            if hasattr(other, "_kept"):  # A tensor, whose own operator takes the symbol.
                return NotImplemented
            self = fixed(self)
            return function(other, self) if is_reflected else function(self, other)
        return lifted(function, other, self) if is_reflected else lifted(function, self, other)

    return method


def _add_methods() -> None:
    arithmetic = "add sub mul truediv floordiv mod pow lshift rshift and or xor"
    for name in arithmetic.split():
        function = getattr(operator, f"__{name}__")
        setattr(Symbol, f"__{name}__", _binary(function))
        setattr(Symbol, f"__r{name}__", _binary(function, is_reflected=True))
    for name in "lt", "le", "gt", "ge", "eq", "ne":
        setattr(Symbol, f"__{name}__", _binary(getattr(operator, name)))
    unary: Any = operator.neg, operator.pos, operator.invert, abs, round, math.floor, math.ceil, math.trunc
    for function in unary:
        setattr(Symbol, f"__{function.__name__}__", lambda *operands, f=function: lifted(f, *operands))
    for function in bool, int, float, complex, operator.index, hash, repr, str, format:
        setattr(Symbol, f"__{function.__name__}__", lambda *operands, f=function: _assumed(f, *operands))
    Symbol.__divmod__ = lambda self, other: (self // other, self % other)  # type: ignore[operator]
    Symbol.__rdivmod__ = lambda self, other: (other // self, other % self)  # type: ignore[attr-defined]


_add_methods()
