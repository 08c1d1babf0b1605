"""Runs cases on a device in every mode, and compares the results with NumPy's."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import mstensor as mst
from mstensor._base.dtypes import Array
from mstensor._cli.cases import Case

_RELATIVE_ERROR = {"float16": 2e-3, "float32": 1e-4, "float64": 1e-12}


def disagreements(case: Case, device: Any) -> Iterator[str]:
    """A line for each mode in which the device is wrong, or one for its error."""
    operands = ", ".join(f"{each.dtype}{list(each.shape)}" for each in case.arrays)
    try:
        for mode, finding in _findings(case, device):
            if finding:
                yield f"{case.op} of {operands}, in {mode}: {finding}"
    except mst.MSTensorError as error:
        yield f"{case.op} of {operands}: {' '.join(str(error).split())}"


def _findings(case: Case, device: Any) -> Iterator[tuple[str, str | None]]:
    """Eager mode on `cpu` is the reference: each op is NumPy's."""

    def result(function: Callable[..., Any], arrays: Sequence[Array], on: Any) -> Array:
        found: Array = function(*[mst.tensor(each, device=on) for each in arrays]).evaluate().numpy()
        return found

    eager = result(case.function, case.arrays, device)
    yield "eager mode", difference(case, eager, result(case.function, case.arrays, "cpu"), "smallest_subnormal")
    yield "graph mode", difference(case, result(mst.graph_mode()(case.function), case.arrays, device), eager, None)
    plain = [_without_tiny_numbers(each) for each in case.arrays]
    compiled = result(mst.compile(case.function), plain, device)
    yield "compile", difference(case, compiled, result(case.function, plain, "cpu"), "smallest_normal")


def _without_tiny_numbers(array: Array) -> Array:
    """Under `compile` an adapter may take a subnormal number for 0, be it an operand or a step on the way."""
    return np.where((array != 0) & (np.abs(array) < 1e-30), 1, array) if array.dtype.kind == "f" else array


def difference(case: Case, actual: Array, expected: Array, step: str | None) -> str | None:
    """`step` names the type's number below which an error does not count. With None, there may be no error at all."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"expected {expected.dtype}{list(expected.shape)}, got {actual.dtype}{list(actual.shape)}"
    is_right = actual == expected
    if expected.dtype.kind == "f":
        if case.zeros_have_signs or step is None:
            is_right &= np.signbit(actual) == np.signbit(expected)
        is_right |= np.isnan(actual) & np.isnan(expected)
        if step is not None:
            slack = case.slack + float(getattr(np.finfo(expected.dtype), step))
            with np.errstate(all="ignore"):
                wide = actual.astype(float), expected.astype(float)
                is_right |= (actual != expected) & np.isclose(*wide, _RELATIVE_ERROR[expected.dtype.name], slack)
    if not (wrong := np.flatnonzero(~is_right)).size:
        return None
    first = wrong[0]
    return (
        f"expected {expected.flat[first]} at {first}, got {actual.flat[first]} ({wrong.size} of {actual.size} differ)"
    )
