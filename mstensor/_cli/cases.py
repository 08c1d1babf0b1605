"""Seeded work for every op, with mixed types and edge values, on which two devices must agree."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from math import prod
from typing import Any, NamedTuple

import numpy as np

import mstensor as mst
from mstensor import nn
from mstensor._base.dtypes import Array
from mstensor._ops.table import ELEMENTWISE

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_FLOATS = ["float16", "float32", "float64"]
_TYPES = ["bool", *_INTEGERS, *_FLOATS]
_POINTS = 509
# Along a row and across rows; in quads and ragged; short, whole and in chunks.
_FOLDS = [((37, 12), 1), ((5, 1030), 1), ((2, 20_001), 1), ((3, 300, 20), 1), ((2051, 7), 0), ((6, 5, 9), None)]
# One for each tile, and one that is cut along its inner dimension.
_PRODUCTS = [(1, 70, 9), (1, 301, 40), (45, 130, 1), (7, 13, 5), (33, 40, 36), (5, 2100, 12), (130, 37, 132)]
# A card takes its larger tiles only for results that fill it with them.
_WIDE_PRODUCTS = [(710, 18, 712), (1410, 18, 1412)]
# Which of two equal zeros these give depends on the processor.
_ANY_ZERO = "maximum", "minimum", "nextafter"


class Case(NamedTuple):
    """`function` of tensors of `arrays` gives a tensor. `slack` is an error allowed besides the relative one."""

    op: str
    function: Callable[..., Any]
    arrays: Sequence[Array]
    slack: float = 0
    zeros_have_signs: bool = False


def cases(seed: int) -> Iterator[Case]:
    """Each op in the usual types and in drawn ones. Another seed gives other types, shapes and values."""
    draw = _Draw(seed)
    for name in ELEMENTWISE:
        yield from _alone(name, draw)
        yield _fused(name, draw)
    for family in _casts, _reductions, _products, _movements, _orderings, _layers:
        yield from family(draw)


class _Draw:
    def __init__(self, seed: int) -> None:
        self.source = np.random.default_rng(seed)

    def one_of(self, choices: Sequence[Any]) -> Any:
        return choices[int(self.source.integers(len(choices)))]

    def edges(self, dtype: str, *shape: int) -> Array:
        """Half are the values at which arithmetic goes wrong, and half ordinary."""
        pool: Array = self.source.uniform(-9, 9, 64)
        if dtype in _FLOATS:
            limits: Any = np.finfo(dtype)
            tiny = limits.smallest_subnormal, limits.smallest_normal
            sizes = [0, *tiny, 1e-6, 0.5, 1, 1.5, 2, 41, 95, 3e4, limits.max]
            special = np.array([*sizes, np.inf], float)
            pool = np.concatenate([pool[:27], special, -special, [np.nan]])
        elif dtype in _INTEGERS:
            limits = np.iinfo(dtype)
            ends = np.array([limits.min, limits.min + 1, limits.max - 1, limits.max] * 8, dtype)
            pool = np.concatenate([pool.astype(np.int64).astype(dtype), ends])
        else:
            pool = pool > 0
        return self.source.choice(pool.astype(dtype), shape)

    def needles(self, dtype: str, shape: Sequence[int], length: int) -> Array:
        """A haystack with about one edge value in `length`. With more, a fold's result would not depend on most."""
        hay = self.source.uniform(0 if dtype[0] == "u" else -100, 100, shape).astype(dtype)
        return np.where(self.source.random(shape) < 1 / length, self.edges(dtype, *shape), hay)

    def odd(self, *shape: int) -> Array:
        """Integers whose product never wraps to 0."""
        numbers: Array = self.edges(self.one_of(_INTEGERS), *shape) | 1
        return numbers

    def whole(self, dtype: str, *shape: int) -> Array:
        """Numbers whose sums and products are exact in any order."""
        return self.source.integers(-3, 4, shape).astype(dtype if dtype[0] != "u" else "int8").astype(dtype)

    def smooth(self, *shape: int) -> Array:
        return self.source.uniform(-1, 1, shape).astype(np.float32)


def _alone(name: str, draw: _Draw) -> Iterator[Case]:
    """The op in each of the two types that nearly all programs use, if it has a form of its own for it."""
    row = ELEMENTWISE[name]
    for dtype in "float32", "int32":
        if dtype[0] in row.kinds:
            arrays = [draw.edges("bool" if each == "condition" else dtype, _POINTS) for each in row.operands.split()]
            yield Case(name, getattr(mst, name), arrays, 1e-6 if name == "logaddexp" else 0, name not in _ANY_ZERO)


def _fused(name: str, draw: _Draw) -> Case:
    """The op in mixed types, fused with a window and with a cast or a negation."""
    op, count = getattr(mst, name), len(ELEMENTWISE[name].operands.split())
    while True:
        dtypes = [draw.one_of([*_TYPES, *["float32", "int32", "int64"] * 2]) for _ in range(count)]
        # A float that does not fit an integer has no defined cast.
        before = draw.one_of([mst.negative, _cast_to(draw.one_of(_FLOATS if dtypes[-1] in _FLOATS else _TYPES))])
        arrays = [draw.edges(each, _POINTS) for each in dtypes]
        function = partial(_after, op, before)
        try:
            function(*[mst.tensor(each, device="cpu") for each in arrays])
        except TypeError:  # The op takes no such types.
            continue
        return Case(name, function, arrays, slack=1e-6 if name == "logaddexp" else 0)


def _after(op: Callable[..., Any], before: Callable[[Any], Any], *operands: Any) -> Any:
    return op(*operands[:-1], before(operands[-1][::-1]))


def _cast_to(dtype: str) -> Callable[[Any], Any]:
    return lambda x: x.astype(dtype)


def _casts(draw: _Draw) -> Iterator[Case]:
    yield Case("astype", _cast_to(draw.one_of(_INTEGERS)), [np.abs(draw.smooth(_POINTS)) * 127])
    for dtype in "int8", "int32", "uint32":
        yield Case("astype", lambda a, b: a % b + a // b, [draw.edges(each, _POINTS) for each in (dtype, "int64")])
    halves = np.arange(-300, 300, dtype="f") * np.float32(0.205)
    yield Case("quantize", lambda x: mst.quantize(x, mst.QuantParam(8, 3, 0.41)), [halves])
    yield Case(
        "divide", lambda a, b: mst.floor(a * b / b), [np.arange(1, 999, dtype="f"), draw.whole("float32", 1) + 44]
    )


def _reductions(draw: _Draw) -> Iterator[Case]:
    def folded(name: str, axis: int | None, x: Any) -> Any:
        return getattr(mst, name)(x[::-1], axis=axis) * 1

    def operand(name: str, dtype: str, shape: tuple[int, ...], axis: int | None) -> Array:
        length = prod(shape) if axis is None else shape[axis]
        if name == "prod":
            return draw.odd(*shape) if dtype != "float32" else 1 + draw.smooth(*shape) / length
        if name in ("any", "all"):
            return np.array((draw.source.random(shape) < 1 / length) == (name == "any"), dtype)
        if name == "mean" or (name == "sum" and dtype in _FLOATS):
            return draw.whole(dtype, *shape)
        return draw.needles(dtype, shape, length)

    names = ["sum", "sum", "mean", "prod", "max", "min", "argmax", "argmin", "argmax", "any", "all", "max"]
    drawn = [(name, draw.one_of(_TYPES)) for name in draw.source.permutation(names)]
    usual = [(name, "float32") for name in ["prod", "max", "mean", "argmax", "min", "argmin", *["sum"] * len(_FOLDS)]]
    for (name, dtype), fold in zip([*usual, *drawn], cycle(_FOLDS)):
        shape, axis = _FOLDS[0] if (name, dtype) == ("prod", "float32") else fold  # Its error grows with its length.
        yield Case(name, partial(folded, name, axis), [operand(name, dtype, shape, axis)])
    for shape, axis in _FOLDS[:2] + _FOLDS[3:4]:
        yield Case("softmax", partial(mst.softmax, axis=axis), [draw.smooth(*shape) * 9])
    yield Case("logsumexp", partial(mst.logsumexp, axis=1), [draw.smooth(9, 64) * 50], 1e-4)


def _products(draw: _Draw) -> Iterator[Case]:
    for m, k, n in _PRODUCTS + _WIDE_PRODUCTS:
        yield Case(
            "matmul",
            lambda x, w, b: mst.relu(x @ mst.permute_dims(w, (1, 0)) + b),
            [draw.smooth(m, k), draw.smooth(n, k), draw.smooth(n)],
            1e-4,
        )
    for (m, k, n), dtype in (_PRODUCTS[1], "float16"), (_PRODUCTS[-1], "int8"):
        yield Case("matmul", lambda x, w: x @ w.T, [draw.whole("float32", m, k), draw.whole(dtype, n, k)])
    for (m, k, n), *dtypes in (_PRODUCTS[1], "int8", "uint8"), (_PRODUCTS[4], "uint8", "int8"):
        codes = [draw.edges(dtypes[0], m, k), draw.edges(dtypes[1], k, n)]
        yield Case("matmul", lambda x, w: x.astype("int32") @ w.astype("int32"), codes)
    for m, k, n in draw.one_of(_PRODUCTS), draw.one_of(_PRODUCTS):
        dtype = draw.one_of([*_INTEGERS, *_FLOATS])
        yield Case("matmul", mst.matmul, [draw.whole(dtype, 2, m, k), draw.whole(dtype, 2, k, n)])


def _movements(draw: _Draw) -> Iterator[Case]:
    def any_type() -> Array:
        return draw.edges(draw.one_of(_TYPES), 6, 5, draw.one_of([7, 8]))

    indices = draw.source.integers(-5, 5, 23).astype(draw.one_of(["int8", "int32", "int64"]))
    # A card's transfers take another way from 256 KiB, and are cut at 16 MiB.
    yield Case("transfers", lambda x: x[::-1], [draw.source.integers(1 << 32, size=(17 << 18) + 1, dtype=np.uint32)])
    yield Case("permute_dims", lambda x: mst.permute_dims(x, (2, 0, 1))[1:, ::-2], [any_type()])
    yield Case("concat", lambda x: mst.concat([x, x[:, ::-1]], axis=1), [any_type()])
    yield Case("pad", lambda x: mst.pad(x, ((0, 1), (2, 0), (1, 1))), [any_type()])
    yield Case("pad", lambda x: mst.pad(x, 1), [draw.edges(draw.one_of(_TYPES), 130, 131)])  # Too large for one launch.
    yield Case("concat", lambda x: mst.concat([x[at % 6 :] for at in range(20)]), [any_type()])
    yield Case("take", lambda x, at: mst.take(x, at, axis=1), [any_type(), indices])
    yield Case("indexing", lambda x, at: x[at, at[::-1]], [any_type(), indices])
    yield Case("assignment", _assigned, [any_type(), draw.source.permutation(5)[:3] - 5])
    yield _gradient("take", lambda x, at: mst.take(x, at, axis=1)[1:], draw.smooth(6, 5, 7), indices)


def _assigned(x: Any, at: Any) -> Any:
    changed = x[::-1]
    changed[:, at] = x[:, :3]
    return changed


def _orderings(draw: _Draw) -> Iterator[Case]:
    for length, dtype in (9, draw.one_of(_TYPES)), (3001, "float32"), (3001, draw.one_of(_TYPES)):
        yield Case("sort", partial(mst.sort, axis=1), [draw.needles(dtype, (3, length), 4)])
        yield Case("cumulative_sum", partial(mst.cumulative_sum, axis=1), [draw.whole(dtype, 3, length)])
    yield Case("top_k", lambda x: mst.top_k(x, 5)[1], [draw.needles("float32", (3, 3001), 3001)])
    values = draw.edges(draw.one_of([*_INTEGERS, *_FLOATS]), 300)
    yield Case("searchsorted", lambda x: mst.searchsorted(mst.sort(x), x), [values])
    yield Case("tril", mst.tril, [draw.edges(draw.one_of(_TYPES), 9, 11)])
    yield Case("argsort", partial(mst.argsort, axis=0), [draw.edges(draw.one_of(_TYPES), 300, 3)])
    yield Case("cumulative_prod", partial(mst.cumulative_prod, axis=0), [draw.odd(70, 3)])
    # Partial products of these leave the range, in any order but that of the line.
    swings = np.exp2(np.diff(draw.source.integers(-60, 60, (3, 1101)))).astype("f") * (1 + draw.smooth(3, 1100) / 99)
    yield Case("cumulative_prod", partial(mst.cumulative_prod, axis=1), [swings])
    yield Case("the gradient of prod", mst.grad(lambda x: mst.prod(x[:, :99], axis=1).sum()), [swings])


def _layers(draw: _Draw) -> Iterator[Case]:
    image, weight, bias = draw.smooth(2, 4, 9, 12), draw.smooth(8, 4, 3, 3), draw.smooth(8)
    stride = draw.one_of([1, 2])

    def convolved(x: Any, w: Any, b: Any) -> Any:
        return mst.tanh(nn.conv2d(x, w, b, stride, padding=1))

    yield Case("conv2d", convolved, [image, weight, bias], 1e-4)
    yield _gradient("conv2d", convolved, image, weight, bias)
    yield _gradient("conv2d", lambda w, x, b: convolved(x, w, b), weight, image, bias)
    yield _gradient("max_pool2d", lambda x: nn.max_pool2d(x, 3, stride), image)
    yield _gradient("avg_pool2d", lambda x: nn.avg_pool2d(x, 2, stride), image)
    yield Case("layer_norm", lambda x: nn.layer_norm(x, 12), [image], 1e-4)
    # A cache with chunks that no query sees, and one of a length that is no multiple of four.
    query, cache, filled = draw.smooth(2, 3, 8), draw.smooth(2, 520, 8), np.arange(520) < 150
    yield Case(
        "attention", lambda q, k, mask: nn.scaled_dot_product_attention(q, k, k, mask), [query, cache, filled], 1e-5
    )
    yield _gradient("attention", lambda x: nn.scaled_dot_product_attention(x, x, x, is_causal=True), cache[:, :7])


def _gradient(op: str, function: Callable[..., Any], *arrays: Array) -> Case:
    return Case(f"the gradient of {op}", mst.grad(lambda *inputs: mst.sum(function(*inputs) ** 2)), arrays, 1e-3)
