"""What a user might write for `PythonFunction`."""

import numpy as np

import mstensor as mst

KEPT = mst.tensor([7.0])


def identity(x: mst.Tensor) -> mst.Tensor:
    return x


def kept() -> mst.Tensor:
    return KEPT


def of_every_kind(x: mst.Tensor) -> tuple[object, ...]:
    array = np.asarray(x)
    return x + 1, array[::-1], array.sum(), len(array)


def nothing() -> None:
    pass


def address(x: mst.Tensor) -> int:
    return np.asarray(x).ctypes.data


def array_and_address(x: mst.Tensor) -> tuple[np.ndarray, int]:
    array = np.tile(x, 1000)
    return array, array.ctypes.data


def add_one_in_place(x: mst.Tensor) -> None:
    np.asarray(x)[...] += 1


def divide_by_zero() -> float:
    return 1 / 0


def reshape_badly(x: mst.Tensor) -> mst.Tensor:
    return x.reshape(5, 7)


def text() -> str:
    return "no tensor"
