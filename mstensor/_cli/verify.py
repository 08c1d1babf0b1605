"""Runs cases on a device in every mode, and compares the results with NumPy's."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import mstensor as mst
from mstensor._base.dtypes import Array
from mstensor._cli.cases import Case

_RELATIVE_ERROR = {"float16": 2e-3, "float32": 1e-4, "float64": 1e-12}


def disagreements(case: Case, device: Any) -> Iterator[str]:
    """A line for each mode in which the device is wrong. Eager mode on `cpu` is the reference: each op is NumPy's."""

    def result(function: Callable[..., Any], arrays: Sequence[Array], on: Any) -> Array:
        found: Array = function(*[mst.tensor(each, device=on) for each in arrays]).evaluate().numpy()
        return found

    eager = result(case.function, case.arrays, device)
    graph = result(mst.graph_mode()(case.function), case.arrays, device)
    plain = [_without_tiny_numbers(each) for each in case.arrays]
    compiled = result(mst.compile(case.function), plain, device)
    findings = {
        "eager mode": _difference(eager, result(case.function, case.arrays, "cpu"), case.slack, "smallest_subnormal"),
        "graph mode": None if graph.tobytes() == eager.tobytes() else "expected the bits of eager mode, got others",
        "compile": _difference(compiled, result(case.function, plain, "cpu"), case.slack, "smallest_normal"),
    }
    operands = ", ".join(f"{each.dtype}{list(each.shape)}" for each in case.arrays)
    return (f"{case.op} of {operands}, in {mode}: {finding}" for mode, finding in findings.items() if finding)


def _without_tiny_numbers(array: Array) -> Array:
    """Under `compile` an adapter may take a subnormal number for 0, be it an operand or a step on the way."""
    return np.where((array != 0) & (np.abs(array) < 1e-30), 1, array) if array.dtype.kind == "f" else array


def _difference(actual: Array, expected: Array, slack: float, step: str) -> str | None:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"expected {expected.dtype}{list(expected.shape)}, got {actual.dtype}{list(actual.shape)}"
    is_right = actual == expected
    if expected.dtype.kind == "f":
        slack += float(getattr(np.finfo(expected.dtype), step))
        with np.errstate(all="ignore"):
            wide = actual.astype(float), expected.astype(float)
            is_right = np.isclose(*wide, _RELATIVE_ERROR[expected.dtype.name], slack, equal_nan=True)
    if not (wrong := np.flatnonzero(~is_right)).size:
        return None
    first = wrong[0]
    return (
        f"expected {expected.flat[first]} at {first}, got {actual.flat[first]} ({wrong.size} of {actual.size} differ)"
    )
