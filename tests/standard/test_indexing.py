"""Indexing and assignment, against NumPy."""

import threading

import numpy as np
import pytest
from against_numpy import check_gradients, check_values, normal
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DTYPES, assert_same_bits, on_the_adapter, random_bits

import mstensor as mst
from mstensor._backends.gpu.device import Gpu

(CUBE,) = normal((3, 4, 2))
ROWS, MASK = np.array([[2, -1], [0, 2]]), np.array([True, False, True, True])
KEYS = {
    "basic": lambda rows, mask: (slice(1, None), None, slice(None, None, -2), 0),
    "indices with repeats": lambda rows, mask: rows,
    "a list": lambda rows, mask: (..., [1, 1, 0]),
    "indices that broadcast": lambda rows, mask: (rows, rows[0]),
    "indices apart": lambda rows, mask: (1, slice(None), rows % 2),
    "one index": lambda rows, mask: (slice(None), rows[0, 1]),
    "a mask": lambda rows, mask: (slice(None), mask),
    "a mask and indices": lambda rows, mask: (rows[0, :, None], mask),
}


@st.composite
def keys(draw, shape):
    items, axis, count = [], 0, draw(st.integers(0, 3))
    while axis < len(shape) and draw(st.integers(0, 5)):
        dim, kind = shape[axis], draw(st.sampled_from(["indices", "mask", "slice", "integer", "new", "..."]))
        if kind == "mask" and not any(isinstance(each, np.ndarray) for each in items):
            width = draw(st.integers(0, len(shape) - axis))
            items.append(np.asarray(random_bits(shape[axis : axis + width], "bool", draw(st.integers(0, 9)))))
            axis, count = axis + width, int(items[-1].sum())
        elif kind == "new" and len(items) < 2:
            items.append(None)
        elif kind == "..." and not any(each is ... for each in items):
            items.append(...)
            axis = draw(st.integers(axis, len(shape)))
            items += [draw(st.integers(0, dim - 1) if dim else st.slices(dim)) for dim in shape[axis:]]
            break
        else:
            places = st.integers(-dim, dim - 1)
            arrays = st.lists(places, min_size=count, max_size=count).map(lambda each: np.array(each, "int16"))
            items.append(draw({"indices": arrays, "integer": places}.get(kind if dim else "", st.slices(dim))))
            axis += 1
    return tuple(items)


@settings(max_examples=150)
@given(shape=st.lists(st.sampled_from([3, 2, 5, 1, 0]), max_size=4).map(tuple), data=st.data())
def test_any_key_reads_and_writes_the_bits_that_numpy_does(shape, data, device):
    dtype, key = data.draw(st.sampled_from(["float32", "uint8", "float16", "complex128"])), data.draw(keys(shape))
    array = random_bits(shape, dtype).copy()
    x = mst.tensor(array, device=device)
    selected = np.asarray(array[key]).shape
    dims = [data.draw(st.sampled_from([dim, dim, 1])) for dim in selected[data.draw(st.integers(0, len(selected))) :]]
    values, other = random_bits(dims, dtype, 1), x.copy() if data.draw(st.booleans()) else None
    assert_same_bits(x[key], np.asarray(array[key]))
    before = array.copy()
    array[key] = values
    x[key] = mst.tensor(values, device=device)
    assert_same_bits(x, array)
    if other is not None:
        assert_same_bits(other, before)


def read(name):
    return lambda xp, x, rows, mask: x[KEYS[name](rows, mask)]


def written(name):
    def function(xp, x, rows, mask):
        key, y = KEYS[name](rows, mask), x.copy()
        part = xp.sin(x[key])
        y[key] = xp.reshape(xp.cumulative_sum(xp.reshape(part, (-1,))), part.shape)  # Repeats get distinct values.
        return y

    return function


@pytest.mark.parametrize("action", [read, written])
@pytest.mark.parametrize("name", KEYS)
def test_values_and_gradients(name, action, device):
    for check in (check_values, check_gradients):
        check(action(name), [CUBE, ROWS, MASK], device, compiles="mask" not in name)


def test_filling_through_a_mask_compiles(device):
    def function(xp, x, row, mask):
        y = x * 2
        y[x < 0] = 0
        y[1:, mask] = row
        return y

    for check in (check_values, check_gradients):
        check(function, [CUBE, CUBE[0, 0], MASK], device)


def test_a_compiled_function_fills_its_own_tensor_afresh_at_each_call(device):
    @mst.compile
    def function(x):
        y = mst.zeros((2, 2), device=device)
        before = y + 1
        y[0] += x
        y.reshape(4)[3] = x[0]
        return y + before

    for x in ([1.0, 2.0], [5.0, 7.0]):
        assert function(mst.tensor(x, device=device)).tolist() == [[x[0] + 1, x[1] + 1], [1, x[0] + 1]]


def test_compile_refuses_what_it_could_not_replay(device):
    outer = mst.zeros(2, device=device)
    with pytest.raises(ValueError, match="indexing by a mask"):
        mst.compile(lambda x: x[x > 0])(outer)
    assert outer.tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_large_scatters_and_masks_run_as_kernels(dtype, any_form):
    random = np.random.default_rng(0)
    array, rows = random.integers(-9, 9, (2001, 35)).astype(dtype), random.integers(-2001, 2001, 3000)
    values = random.integers(0, 99, (3000, 35)).astype(dtype)
    x = mst.tensor(array, device=any_form)
    with on_the_adapter(any_form):
        x[rows] = mst.tensor(values, device=any_form)
        x[x > 50] = -x[x > 50]
        x[x == 7] = 0
    array[rows] = values
    array[array > 50] *= -1
    array[array == 7] = 0
    assert_same_bits(x, array)


def test_int32_indices_stay_on_an_adapter_without_64_bits(monkeypatch):
    device = Gpu("narrow", int64=False, float64=False)
    x, at = mst.tensor([3.0, 1, 2], device=device), mst.tensor([2, 0, 2, 2], "int32", device=device)

    def loss(x):
        y = mst.sort(x)
        y[at] = x[at] * 2
        return mst.sum(y * y)

    with monkeypatch.context() as patch:
        patch.setattr(Gpu, "host", lambda *_: pytest.fail("an operand was read on the host"))
        gradient = mst.compile(mst.grad(loss))(x)
    assert gradient.tolist() == [24, 0, 20]


@pytest.mark.parametrize("dtype", DTYPES)
def test_numbers_and_lists_take_the_tensors_type(dtype, device):
    x = mst.zeros((2, 3), dtype, device=device)
    x[0, 1], x[1] = 1.0, [True, False, True]
    assert (x.tolist(), x.dtype, x.is_zero) == ([[0, 1, 0], [1, 0, 1]], getattr(mst, dtype), False)


def test_views_see_an_assignment_and_nothing_else_does(device):
    x = mst.arange(4.0, device=device)
    view, part, exported = x.reshape(2, 2), x[:2], np.asarray(x)
    with mst.graph_mode():
        lazy = x + 0
    x[0] = 9
    view[1] = view[0]
    x[1:] = x[:-1]
    assert view.tolist() == [[9, 9], [1, 9]]
    assert (part.tolist(), exported.tolist(), lazy.evaluate().tolist()) == ([9, 9], [0, 1, 2, 3], [0, 1, 2, 3])


def test_an_assignment_reaches_shared_memory():
    x = mst.share(mst.arange(4, device="cpu"))
    other = mst.from_descriptor(x.describe())
    x[x > 2] = 7
    x[::-1] = x
    assert other.tolist() == [7, 2, 1, 0]


def test_a_tensor_that_nothing_else_holds_is_written_in_place(device):
    x, row = mst.zeros((4096, 1024), device=device), mst.ones(1024, device=device)
    memory = id(x._value().data)
    for key in (5, [7, 9], (slice(None, 2), ...)):
        x[key] = row
        assert id(x._value().data) == memory
    assert x.sum().item() == 5 * 1024


def test_threads_lose_no_assignment(device):
    x = mst.zeros((4, 50), "int32", device=device)

    def fill(row):
        for column in range(50):
            held = x.copy() if column % 2 else None
            x[row, column] = 1
            del held

    threads = [threading.Thread(target=fill, args=[row]) for row in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert x.sum().item() == 200


@pytest.mark.parametrize(
    ("key", "values", "error", "message"),
    [
        (2, 0, IndexError, "from -2 to 1 on axis 0, got 2"),
        (([0, 1], [0, 3]), 0, IndexError, "from -3 to 2, got 3"),
        ([0, -3], 0, IndexError, "from -2 to 1, got -3"),
        (([0, 1], [0, 1, 2]), 0, IndexError, "broadcast together"),
        (np.array([True] * 3), 0, IndexError, r"mask of shape \(2,\)"),
        ([0.5], 0, TypeError, "integers or bools"),
        (0, [1, 2], ValueError, r"broadcast to the selected shape \(3,\), got \(2,\)"),
        (0, 0.5, TypeError, "astype"),
        (0, 300, ValueError, "got 300"),
        (0, "a", TypeError, "numbers"),
    ],
)
def test_a_refused_assignment_changes_nothing(key, values, error, message, device):
    x = mst.ones((2, 3), "int8", device=device)
    with pytest.raises(error, match=message):
        x[key] = values
    assert x.tolist() == [[1] * 3] * 2
    if values == 0:
        with pytest.raises(error, match=message):
            x[key]


def test_floats_are_not_truncated_silently(device):
    with pytest.raises(TypeError, match="int32 can hold, got float32"):
        mst.ones(2, "int32", device=device)[:] = mst.ones(2, device=device)
