"""What a user might write for `PythonFunction`."""

import collections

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


def echo(*arguments: object, **keywords: object) -> object:
    return arguments, keywords


def numpy_values() -> list[object]:
    return [np.float32(1.5), np.int8(-3), np.bool_(True), np.str_("s"), np.arange(3), np.array(["a"]), np.complex64(1j)]


def endless() -> list[object]:
    items: list[object] = []
    items.append(items)
    return items


def shared_lists() -> list[object]:
    items: list[object] = []
    for _ in range(60):
        items = [items, items]
    return items


def fail(error: BaseException) -> None:
    raise error


class Tally:
    alive = 0

    def __init__(self, start: int = 0) -> None:
        self.counts = collections.Counter(start=start)
        Tally.alive += 1

    def __del__(self) -> None:
        Tally.alive -= 1

    def __call__(self, word: str) -> int:
        return self.counts[word]

    def __str__(self) -> str:
        return f"{self.counts.total()} words"

    def add(self, words: list[str], *, times: int = 1) -> "Tally":
        self.counts.update(words * times)
        return self
