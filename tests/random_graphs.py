"""Seeded random graphs, written once for NumPy and for mstensor.

A `whole` graph has mixed types and only small whole numbers, so every result is exact. A `smooth` one has float32 and
only continuous ops, so float64 NumPy bounds it.
"""

import math
import random

import numpy as np

import mstensor as mst

WHOLE_TYPES = ["int8", "int16", "int32", "int64", "float16", "float32", "float64"]
SMALL = [(), (1,), (7,), (5, 3), (4, 8), (1, 9), (2, 3, 4), (3, 1, 5), (2, 2, 3, 4), (17, 33)]
LARGE = [(70_001,), (301, 257), (3, 100_003), (100_003, 3), (33, 64, 129), (2, 65, 3, 700), (1024, 512)]


def _cast(xp, x, dtype):
    """Floats stay float64 in the reference."""
    return x.astype("float64" if xp is np and dtype.startswith("float") else dtype)


def _view(rng, shape):
    """A function that moves elements."""
    rank, size = len(shape), math.prod(shape)
    axis = rng.randrange(rank) if rank else None
    kind = rng.choice(["slice", "permute", "reshape", "broadcast", "concat", "take"] if rank else ["broadcast"])
    if kind == "slice":
        choices = [slice(None), slice(None, None, -1), slice(1, None), slice(None, None, 2), slice(-1, None), -1]
        key = tuple(rng.choice(choices) if dim > 1 else slice(None) for dim in shape)
        return lambda xp, x: x[key]
    if kind == "permute":
        order = rng.sample(range(rank), rank)
        return lambda xp, x: xp.permute_dims(x, order)
    if kind == "reshape":
        first = rng.choice([each for each in (1, 2, 3, 4, 5, 7, shape[0], shape[-1]) if size % each == 0])
        dims = rng.choice([(-1,), (first, -1), (-1, first), (first, 1, -1)])
        return lambda xp, x: x.reshape(dims)
    if kind == "broadcast":
        dims = (2,) * (rank < 5) + tuple(3 if dim == 1 and size < 999 else dim for dim in shape)
        return lambda xp, x: xp.broadcast_to(x, dims)
    if kind == "concat":
        return lambda xp, x: xp.concat([x, -x], axis=axis)
    indices = [rng.randrange(-shape[axis], shape[axis]) for _ in range(3)]
    return lambda xp, x: xp.take(x, indices, axis=axis)


def _fold(rng, shape, is_whole):
    rank = len(shape)
    some = tuple(rng.sample(range(rank), rng.randint(0, rank)))
    axes, keep = rng.choice([some, None, some[:1], (-1,)[:rank], (-1,)[:rank]]), rng.random() < 0.7
    name = rng.choice(["sum", "max", "min", "argmax", "any"] if is_whole else ["mean", "mean", "max", "min"])
    if name == "argmax":
        axes = axes[0] if axes else None
    if name == "sum":
        return lambda xp, x: xp.sum(_cast(xp, x, "int32"), axis=axes, keepdims=keep) % 7 - 3
    if is_whole:
        return lambda xp, x: _cast(xp, getattr(xp, name)(x, axis=axes, keepdims=keep), "int32") % 5
    return lambda xp, x: getattr(xp, name)(x, axis=axes, keepdims=keep)


def _product(rng, shape, is_whole):
    if len(shape) < 2 or shape[-1] > 800 or math.prod(shape) * shape[-2] > 3e6:
        return lambda xp, x: x * 1
    if is_whole:
        return lambda xp, x: (_cast(xp, x, "float32") @ _swapped(xp, x)) % 5 - 2
    return lambda xp, x: xp.tanh(x @ _swapped(xp, x) / shape[-1] + 0.5)


def _swapped(xp, x):
    return xp.permute_dims(x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])


WHOLE_PAIRS = [
    lambda xp, a, b: (a + b) % 7 - 3,
    lambda xp, a, b: (a * b) % 5 - 2,
    lambda xp, a, b: xp.where(a > b, a, -b),
    lambda xp, a, b: xp.maximum(a, b) // 2,
    lambda xp, a, b: a % (abs(b) + 1) - xp.sign(a),
]
SMOOTH_PAIRS = [
    lambda xp, a, b: (a + b) * 0.5,
    lambda xp, a, b: xp.tanh(a * b) - 0.1,
    lambda xp, a, b: xp.exp(-abs(a - b)),
    lambda xp, a, b: a / xp.sqrt(b * b + 1),
    lambda xp, a, b: xp.maximum(a, xp.sin(b)),
    lambda xp, a, b: xp.log(a * a + 1) - b * 0.25,
]


def _fits(a, b):
    try:
        return math.prod(np.broadcast_shapes(a.shape, b.shape)) <= max(a.size, b.size, 4000)
    except ValueError:
        return False


def random_graph(seed, shapes, is_whole):
    """Input arrays, a function of a namespace and its inputs that gives a list, and what that gives in NumPy."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    shape = rng.choice(shapes)
    dims = [shape, shape, tuple(rng.choice([1, dim]) for dim in shape)]
    if is_whole:
        arrays = [numbers.integers(-3, 4, each).astype(rng.choice(WHOLE_TYPES)) for each in dims]
    else:
        arrays = [numbers.uniform(-2, 2, each).astype("float32") for each in dims]
    values = [_cast(np, np.asarray(each), each.dtype.name) for each in arrays]
    steps = []
    for _ in range(rng.randint(2, 10)):
        first = max(rng.randrange(len(values)), rng.randrange(len(values)), rng.randrange(len(values)))
        x, uses = values[first], [first]
        kind = rng.choice(["pair"] * 4 + ["view", "view", "fold", "fold", "product", "cast"])
        if kind == "pair":
            step = rng.choice(WHOLE_PAIRS if is_whole else SMOOTH_PAIRS)
            uses.append(rng.choice([at for at, each in enumerate(values) if _fits(x, each)]))
        elif kind == "cast":
            dtype = rng.choice(WHOLE_TYPES) if is_whole else "float32"
            step = lambda xp, x, dtype=dtype: _cast(xp, x, dtype)  # noqa: E731
        elif kind == "view":
            step = _view(rng, x.shape) if x.size < 600_000 else lambda xp, x: -x
        else:
            step = (_fold if kind == "fold" else _product)(rng, x.shape, is_whole)
        steps.append((step, uses))
        values.append(np.asarray(step(np, *(values[at] for at in uses))))
    wanted = [len(values) - 1, *rng.sample(range(len(values)), rng.randint(0, 2))]

    def function(*inputs):
        found = list(inputs)
        for step, uses in steps:
            found.append(step(mst, *(found[at] for at in uses)))
        return [found[at] for at in wanted]

    return [np.asarray(each) for each in arrays], function, [values[at] for at in wanted]


def check_random_graph(seed, shapes, is_whole, device):
    """Eager and graph mode agree to the bit, and they and the compiled function agree with NumPy."""
    arrays, function, expected = random_graph(seed, shapes, is_whole)
    inputs = [mst.tensor(each, device=device) for each in arrays]
    eager, compiled = function(*inputs), mst.compile(function)(*inputs)
    with mst.graph_mode():
        lazy = function(*inputs)
    graph = mst.evaluate(*lazy, lazy[0])
    for at, wanted in enumerate(expected):
        context = f"seed {seed}, result {at}"
        assert graph[at].dtype == compiled[at].dtype == eager[at].dtype, context
        assert graph[at].shape == compiled[at].shape == eager[at].shape == wanted.shape, context
        assert graph[at].get_byte_data() == eager[at].get_byte_data(), context
        for result in eager[at], compiled[at]:
            np.testing.assert_allclose(
                result.numpy().astype(float), wanted, 0, 0 if is_whole else 1e-4, err_msg=context
            )
