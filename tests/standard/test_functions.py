"""The standard's functions that are no elementwise op, and the methods, against NumPy."""

import numpy as np
import pytest
from against_numpy import assert_close, check_gradients, check_values, normal
from support import DTYPES, assert_same_bits, counting, random_bits

import mstensor as mst

CUBE, MATRIX, VECTOR = normal((2, 3, 4), (3, 4), (4,))
LINES = np.array([[3, 0], [-1, -1], [1, 2]])
SPARSE = np.where(MATRIX > 0, MATRIX, 0).round().astype("int32")
ORDERED = np.array([-np.inf, -1, 0, 0, 2, np.nan, np.nan])


def in_place(xp, x):
    y, z = x.copy(), x.copy()
    y.sort(0, kind="stable")
    z.fill(2)
    return y, z * x


DIFFERENTIABLE = {
    "T and mT": (lambda xp, x: (x.T, x.mT, xp.matrix_transpose(x)), CUBE),
    "transpose": (lambda xp, x: (x.transpose(), x.transpose(1, 0, 2), x.transpose([2, 0, 1]), x.swapaxes(0, -1)), CUBE),
    "moveaxis": (lambda xp, x: (xp.moveaxis(x, 0, -1), xp.moveaxis(x, (0, 1), (2, 0))), CUBE),
    "reshape": (lambda xp, x: (xp.reshape(x, [4, -1]), xp.reshape(x, (-1,), copy=True), x.ravel()), CUBE),
    "flip": (lambda xp, x: (xp.flip(x), xp.flip(x, axis=(0, 2))), CUBE),
    "roll": (lambda xp, x: (xp.roll(x, 5), xp.roll(x, (1, -7), axis=(0, 2)), xp.roll(x, 1, axis=(1, 2))), CUBE),
    "tile": (lambda xp, x: (xp.tile(x, (2,)), xp.tile(x, [2, 1, 3]), xp.tile(x, (0, 1))), MATRIX),
    "repeat": (lambda xp, x: (xp.repeat(x, 2), xp.repeat(x, 3, axis=0), x.repeat([2, 0, 1], axis=-2)), MATRIX),
    "unstack": (lambda xp, x: xp.unstack(x, axis=1), CUBE),
    "triangles": (lambda xp, x: (xp.tril(x), xp.triu(x, k=1), xp.tril(x, k=-1), xp.tril(x, k=99)), CUBE),
    "broadcast_arrays": (lambda xp, a, b: xp.broadcast_arrays(a, b), CUBE, VECTOR),
    "meshgrid": (lambda xp, a: [*xp.meshgrid(a, a[1:], a[2:]), *xp.meshgrid(a, a[1:], indexing="ij")], VECTOR),
    "take_along_axis": (lambda xp, x, at: xp.take_along_axis(x, at, axis=1), MATRIX, LINES),
    "take_along_axis, broadcast": (lambda xp, x, at: xp.take_along_axis(x, at[None], axis=-1), CUBE, LINES),
    "var": (lambda xp, x: (xp.var(x), xp.var(x, axis=(0, 2), correction=1.5, keepdims=True), x.var(1, ddof=1)), CUBE),
    "std": (lambda xp, x: (xp.std(x, 1), x.std(axis=-1, ddof=1)), CUBE),
    "diff": (lambda xp, x, y: (xp.diff(x, n=2), xp.diff(x, axis=0, prepend=y[None], append=1.5)), MATRIX, VECTOR),
    "tensordot": (lambda xp, a, b: (xp.tensordot(a, b), xp.tensordot(a, b, axes=([2, 1], [1, 0]))), CUBE, MATRIX),
    "outer product": (lambda xp, a: xp.tensordot(a, a, axes=0), VECTOR),
    "vecdot": (lambda xp, a, b: (xp.vecdot(a, b), xp.vecdot(a, b, axis=-2)), CUBE, MATRIX),
    "dot": (lambda xp, a, b: (a.dot(b), a.dot(a.mT), b.dot(b)), CUBE, VECTOR),
    "folds": (lambda xp, x: (x.sum(), xp.sum(x, 1), x.mean(axis=0), x.prod(0), x.max(-1), x.min(keepdims=True)), CUBE),
    "diagonals": (lambda xp, x: (x.diagonal(), x.diagonal(-1), x.trace(1), x.trace(1, 2, 1)), CUBE),
    "sorting all": (lambda xp, x: xp.sort(x, axis=None), MATRIX),
    "in place": (in_place, MATRIX),
    "scans": (lambda xp, x: (x.cumsum(), x.cumprod(1)), MATRIX),
    "others": (lambda xp, x: (x.clip(0, 1), x.copy(), x[None].squeeze(), x.take([2, 0], 1), x.real, x.conj()), MATRIX),
    "asarray": (lambda xp, x: xp.asarray([[x[0], 2.0], [x[1] * x[2], x[0]]]), VECTOR),
}
FLAT = {
    "positions": (lambda xp, x: (x.argmax(), x.argmin(1), x.argsort(), x.argsort(None, "stable")), MATRIX),
    "divmod": (lambda xp, x: (*divmod(x, 2), *divmod(-7, x + 9)), SPARSE),
    "round": (lambda xp, x: (x.round(), x.round(2), (x * 99).round(-1)), MATRIX),
    "truth": (lambda xp, x: (x.any(0), x.all(), xp.count_nonzero(x), xp.count_nonzero(x, axis=1)), SPARSE),
    "searchsorted": (lambda xp, x: [xp.searchsorted(x, x[::-1], side=side) for side in ("left", "right")], ORDERED),
    "sorter": (lambda xp, x, y: (xp.searchsorted(x, y, sorter=x.argsort()), xp.searchsorted(x[:0], 0.5)), VECTOR, CUBE),
    "likes": (lambda xp, x: (xp.zeros_like(x), xp.ones_like(x, dtype=xp.int8), xp.full_like(x, 3.0)), SPARSE),
    "diff of order 0": (lambda xp, x: xp.diff(x, n=0, append=1.5), MATRIX),
    "diff of bools": (lambda xp, x: xp.diff(x > 0), MATRIX),
}
SHAPED_BY_DATA = {
    "nonzero": (lambda xp, x: (*xp.nonzero(x), *x[0].nonzero(), *xp.nonzero(x * 0)), SPARSE),
    "repeat": (lambda xp, x, counts: xp.repeat(x, counts, axis=1), MATRIX, np.array([0, 3, 0, 2], "uint8")),
}


@pytest.mark.parametrize("name", [*DIFFERENTIABLE, *FLAT])
def test_values(name, device):
    function, *arrays = (DIFFERENTIABLE | FLAT)[name]
    check_values(function, arrays, device)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients(name, device):
    function, *arrays = DIFFERENTIABLE[name]
    check_gradients(function, arrays, device)


@pytest.mark.parametrize("name", SHAPED_BY_DATA)
def test_shapes_that_depend_on_data(name, device):
    function, *arrays = SHAPED_BY_DATA[name]
    check_values(function, arrays, device, compiles=False)
    with pytest.raises(ValueError, match=f"compile .* got {name}"):
        mst.compile(lambda *given: function(mst, *given))(*(mst.tensor(each, device=device) for each in arrays))


def test_repeat_by_a_tensor_has_a_gradient(device):
    function, *arrays = SHAPED_BY_DATA["repeat"]
    check_gradients(function, arrays, device, compiles=False)


def test_unique_runs_on_the_host_and_is_counted(device):
    array = np.array([[2, np.nan, -1], [2, 0, np.nan]], "f")
    for name in ("unique_all", "unique_counts", "unique_inverse"):
        with counting() as growth:
            found = getattr(mst, name)(mst.tensor(array, device=device))
        assert growth.host_fallbacks == (device == "gpu")
        assert found._fields == getattr(np, name)(array)._fields
        assert_close(found, getattr(np, name)(array), device)
    assert mst.unique_values(mst.tensor([3, 1, 3], device=device)).tolist() == [1, 3]
    gradient = mst.grad(lambda x: mst.sum(mst.unique_counts(x).values ** 2))
    assert gradient(mst.tensor([3.0, 1, 3], device=device)).tolist() == [6, 2, 0]


@pytest.mark.parametrize("dtype", [*DTYPES, "complex128"])
def test_moving_keeps_the_bits(dtype, device):
    array = random_bits((3, 5), dtype)
    x = mst.tensor(array, device=device)
    moved = mst.tile(mst.repeat(mst.roll(mst.flip(x.T), 2), 2, axis=1), (2, 1))
    assert_same_bits(moved, np.tile(np.repeat(np.roll(np.flip(array.T), 2), 2, axis=1), (2, 1)))


def test_averages_in_a_wider_type(device):
    x = mst.tensor([2**24, 2**24 + 1], "int32", device=device)
    assert [each(dtype="float64").item() for each in (x.mean, x.var, x.std)] == [2**24 + 0.5, 0.25, 0.5]


def test_pythons_own_questions(device):
    x = mst.tensor([[1, 2], [3, 5]], "int16", device=device)
    assert [each in x for each in (3, 4, x[1, 1], None)] == [True, False, True, False]
    assert (round(x.mean()), round(x.mean(), 1), x.itemsize) == (3, 2.8, 2)


def test_a_large_mean_costs_the_variance_no_digits(device):
    assert mst.var(mst.tensor([1e6, 1e6 + 1, 1e6 + 2], device=device), correction=1).item() == 1
    assert np.isnan(mst.var(mst.ones(2, device=device), correction=2).item())
    assert mst.grad(mst.std)(mst.ones(3, device=device)).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "dtype"),
    [
        ((5,), None),
        ((2, -7, -3), None),
        ((3, 1), None),
        ((0, 1, 0.1), None),
        ((-128, 127, 51), "int8"),
        ((2**64 - 3, 2**64), "uint64"),
        ((2**62 + 1, 0, -(2**61)), None),
        ((4,), "float16"),
    ],
)
def test_arange(arguments, dtype, device):
    expected = np.arange(*arguments) if 0.1 in arguments else np.array(range(*arguments), dtype or "int64")
    assert_close(mst.arange(*arguments, dtype=dtype, device=device), expected, device, 1e-7)
    assert 0.1 in arguments or mst.arange(*arguments, dtype=dtype, device=device).tolist() == expected.tolist()


@pytest.mark.parametrize(("arguments", "endpoint"), [((0, 1, 5), True), ((3, -2.5, 4), False), ((1j, 2, 3), True)])
def test_linspace(arguments, endpoint, device):
    expected = np.linspace(*arguments, endpoint=endpoint)
    assert_close(mst.linspace(*arguments, endpoint=endpoint, device=device), expected, device, 1e-7)


def test_integer_points_round_down():
    assert mst.linspace(-5, 5, 4, dtype="int32").tolist() == np.linspace(-5, 5, 4, dtype="int32").tolist()


def test_asarray_copies_only_if_it_must_or_is_asked_to(device):
    x, array = mst.ones(3, device=device), np.zeros(3)
    assert mst.asarray(x) is mst.asarray(x, dtype=mst.float32, device=str(x.device), copy=False) is x
    copy, shared, own = mst.asarray(x, copy=True), mst.asarray(array, device="cpu"), mst.asarray(array, copy=True)
    x[0], array[0] = 5, 7
    assert (copy[0].item(), shared[0].item(), own[0].item()) == (1, 7, 0)
    for source, options in [(x, {"dtype": mst.int8}), ([1.0], {}), (array[::2], {}), (array, {"device": "gpu"})]:
        with pytest.raises(ValueError, match="needs no copy"):
            mst.asarray(source, copy=False, **options)


def test_asarray_casts_but_refuses_an_integer_that_does_not_fit():
    assert mst.asarray([1.7, -1.7], dtype=mst.int32).tolist() == [1, -1]
    assert mst.asarray([0, 2], dtype=mst.bool).tolist() == [False, True]
    assert [mst.asarray(each).dtype for each in (1, 1.0, 1j, [])] == [
        mst.int64,
        mst.float32,
        mst.complex64,
        mst.float32,
    ]
    with pytest.raises(ValueError, match="got 300"):
        mst.asarray([300], dtype=mst.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.var(ddof=1, correction=2), ValueError, "either ddof or correction"),
        (lambda x: x.mean(dtype="int32"), TypeError, "float or complex dtype"),
        (lambda x: mst.arange(0, 1, 0), ValueError, "step other than 0"),
        (lambda x: mst.arange(np.inf), ValueError, "finite"),
        (lambda x: mst.arange(1e30), ValueError, "bytes"),
        (lambda x: mst.arange(300, dtype=mst.int8), ValueError, "got 299"),
        (lambda x: mst.arange(3, mst.int8), TypeError, "dtype="),
        (lambda x: mst.linspace(0, 1, 2.5), TypeError, "integer"),
        (lambda x: mst.tile(x, (-1,)), ValueError, "0 or more"),
        (lambda x: mst.repeat(x, [1, 2], axis=1), ValueError, "one count or 3"),
        (lambda x: mst.repeat(x, -1), ValueError, "0 or more"),
        (lambda x: mst.repeat(x, [2**62, 2**62], axis=0), ValueError, "bytes"),
        (lambda x: mst.roll(x, (1, 2, 3), axis=(0, 1)), ValueError, "one shift for each axis"),
        (lambda x: mst.tril(x[0]), ValueError, "tril expected a matrix"),
        (lambda x: mst.take_along_axis(x, [[3], [0]]), IndexError, "from -3 to 2, got 3"),
        (lambda x: mst.take_along_axis(x, [0]), ValueError, "one rank"),
        (lambda x: mst.tensordot(x, x, axes=1), ValueError, "equal lengths"),
        (lambda x: mst.vecdot(x, x[:, :1]), ValueError, "equal lengths"),
        (lambda x: mst.searchsorted(x, x), ValueError, "a vector"),
        (lambda x: mst.nonzero(x[0, 0]), ValueError, "1 or more dimensions"),
        (lambda x: mst.broadcast_arrays(x, x.T), ValueError, "broadcast together"),
    ],
)
def test_refusals(call, error, message, device):
    with pytest.raises(error, match=message) as raised:
        call(mst.ones((2, 3), device=device))
    assert isinstance(raised.value, mst.MSTensorError)


def test_complex_expm1_of_a_zero_has_the_real_part_plus_zero(device):
    found = mst.expm1(mst.tensor([complex(-0.0, 0.0), complex(-0.0, -0.0)], device=device))
    assert (mst.signbit(found.real).tolist(), mst.signbit(found.imag).tolist()) == ([False, False], [False, True])
