"""The native kernels against NumPy, and compiled functions without them."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from random_graphs import LARGE, SMALL, check_random_graph
from support import DTYPES, assert_matches, assert_same_bits, random_bits, run_python, small_numbers

import mstensor as mst
from mstensor._backends.cpu import choosing
from mstensor._backends.cpu.native import forms, jit
from mstensor._base.caches import clear_caches
from mstensor._ops.table import ELEMENTWISE

EDGES = [
    0.0,
    0.5,
    1.0,
    1.5,
    2.0,
    2.5,
    3.0,
    7.0,
    64.0,
    88.7,
    89.0,
    103.9,
    709.7,
    745.0,
    1e-8,
    1e-40,
    1e-310,
    1e6,
    math.inf,
]
ACCURATE = {
    "exp": (np.exp, -80, 80),
    "expm1": (np.expm1, -3, 3),
    "log": (np.log, 0, 4),
    "log2": (np.log2, 0, 4),
    "log10": (np.log10, 0, 4),
    "log1p": (np.log1p, -1, 1),
    "tanh": (np.tanh, -10, 10),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), -80, 30),
    "sin": (np.sin, -1e5, 1e5),
    "cos": (np.cos, -9, 9),
    "tan": (np.tan, -9, 9),
    "sinh": (np.sinh, -89, 89),
    "cosh": (np.cosh, -89, 89),
    "erf": (np.vectorize(math.erf), -5, 5),
}


def on_cpu(array):
    return mst.tensor(array, device="cpu")


@pytest.fixture
def numpy_loops(monkeypatch):
    """The loops that run in NumPy from now on."""
    ran, prepare = [], choosing._in_numpy
    monkeypatch.setattr(choosing, "_in_numpy", lambda loop: lambda *data: ran.append(loop) or prepare(loop)(*data))
    clear_caches()
    yield ran
    clear_caches()


def edge_values(dtype):
    with np.errstate(all="ignore"):
        if np.dtype(dtype).kind == "f":
            return np.array([*EDGES, *(-each for each in EDGES), math.nan]).astype(dtype)
        if dtype == "bool":
            return np.array([False, True])
        limits = np.iinfo(dtype)
        return np.concat(
            [np.array([0, 1, 2, 7, 31, 64, -1, -4, -7]).astype(dtype), np.array([limits.min, limits.max], dtype)]
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_form_agrees_with_numpy(dtype, numpy_loops):
    values = edge_values(dtype)
    pair = [on_cpu(each.ravel()) for each in np.meshgrid(values, values)]
    stored = pair[0].dtype
    for name, form in forms._FORMS.items():
        op = ELEMENTWISE[name]
        if np.dtype(dtype).kind not in op.kinds or not forms.has_form(op, stored, stored, exact=False):
            continue
        operands = [pair[0] > pair[1], *pair] if name == "where" else pair[: len(op.operands.split())]
        expected = getattr(mst, name)(*operands).numpy()
        numpy_loops.clear()
        actual = mst.compile(getattr(mst, name))(*operands)
        assert not numpy_loops, name
        assert_matches(actual, expected, name)
        numbers = ~np.isnan(expected)
        # Which of two zeros NumPy calls the larger depends on the type and the processor.
        has_either_zero = name in ("maximum", "minimum", "relu") and (dtype == "float16" or not form.is_exact)
        if expected.dtype.kind == "f" and not has_either_zero:
            np.testing.assert_array_equal(np.signbit(actual.numpy())[numbers], np.signbit(expected)[numbers], name)
        if form.is_exact:
            np.testing.assert_array_equal(actual.numpy(), expected, name)


@pytest.mark.parametrize("source", DTYPES)
def test_casts_agree_with_numpy(source):
    values = edge_values(source)
    if values.dtype.kind == "f":
        values = values[(values > -1) & (values < 127)]
    targets = [each for each in DTYPES if (source, each) != ("float64", "float16")]
    for some in targets[:6], targets[6:]:
        results = mst.compile(lambda x, some=some: [x.astype(each) for each in some])(on_cpu(values))
        for result, target in zip(results, some, strict=True):
            with np.errstate(over="ignore"):
                assert_same_bits(result, values.astype(target))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ACCURATE)
def test_functions_are_within_a_few_last_places(name, dtype):
    exact, low, high = ACCURATE[name]
    spread = np.random.default_rng(0).uniform(low, high, 20_000)
    array = np.concat([spread, spread * np.geomspace(1e-20, 1, spread.size)]).astype(dtype)
    expected = exact(array.astype(np.longdouble))
    error = abs(mst.compile(getattr(mst, name))(on_cpu(array)).numpy() - expected)
    assert (error / np.spacing(abs(expected).astype(dtype))).max() <= 6


@pytest.mark.parametrize("dtype", ["int16", "int32", "uint32", "int64", "uint64"])
def test_integer_quotients_are_exact_beside_each_multiple(dtype):
    rng, bits = np.random.default_rng(0), np.iinfo(dtype).max.bit_length()
    for most in {min(bits, 51), bits}:
        divisors = np.maximum(2 ** rng.uniform(0, most - 1, 3000), 1).astype(dtype)
        multiples = (np.array(2**most - 2, dtype) // divisors * divisors)[:, None]
        a, b = multiples + np.array([-1, 0, 1]).astype(dtype), divisors[:, None]
        a = a if a.dtype.kind == "u" else np.concat([a, -a], 1)
        results = mst.compile(lambda a, b: (a // b, a % b))(on_cpu(a), on_cpu(b))
        for found, expected in zip(results, divmod(a, b), strict=True):
            assert_same_bits(found, expected)


def test_logarithms_of_powers_are_whole():
    for function, base, exponents in (mst.log2, 2.0, np.arange(-149, 128)), (mst.log10, 10.0, np.arange(11)):
        assert_same_bits(mst.compile(function)(on_cpu((base**exponents).astype("f"))), exponents.astype("f"))


def test_huge_angles_are_left_to_numpy(numpy_loops):
    f, array = mst.compile(lambda x: mst.sin(x) * 2), np.linspace(0, 9, 2_000_003, dtype="f")
    f(on_cpu(array))
    assert not numpy_loops
    array[-1] = 1e30
    assert_same_bits(f(on_cpu(array)), np.sin(array) * 2)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32"])
@pytest.mark.parametrize(("shape", "axis"), [((5, 37), 1), ((37, 21), 0), ((3, 40, 3), 1), ((70_001,), 0)])
def test_reductions_see_every_bit_pattern(shape, axis, dtype):
    array = random_bits(shape, dtype)
    names = ["max", "min", "argmax", "argmin", "any", "all"] + (["sum", "prod"] if array.dtype.kind != "f" else [])
    results = mst.compile(lambda x: [getattr(mst, name)(x, axis=axis) for name in names])(on_cpu(array))
    for name, result in zip(names, results, strict=True):
        with np.errstate(all="ignore"):
            assert_matches(result, getattr(np, name)(array, axis=axis), name)


@pytest.mark.parametrize(
    ("shape", "axes"), [((20_000_000,), (0,)), ((3_000_001, 5), (0,)), ((3000, 1031), (0,)), ((3, 5, 200_003), (0, 2))]
)
def test_long_sums_do_not_drift(shape, axes):
    total = mst.compile(lambda x: mst.sum(x * 2, axis=axes) + 1)(mst.full(shape, 0.05, device="cpu"))
    np.testing.assert_allclose(total.numpy(), 0.1 * math.prod(shape[each] for each in axes) + 1, 2e-5)


@pytest.mark.parametrize("over_rows", [False, True], ids=["alone", "used by its row"])
@pytest.mark.parametrize(("shape", "axes"), [((60_000, 2, 2), (0, 2)), ((8, 65_536), (1,)), ((20_000, 3, 5), (0, 2))])
def test_a_large_term_does_not_swallow_a_long_run_of_small_ones(shape, axes, over_rows):
    array = np.full(shape, 5.9e-8, np.float32)
    array[tuple(0 if axis in axes else slice(None) for axis in range(len(shape)))] = 1

    def totals(x):
        total = mst.sum(mst.abs(x), axis=axes, keepdims=True)
        return x * 0 + total if over_rows else total

    actual = mst.compile(totals)(on_cpu(array)).numpy()
    np.testing.assert_allclose(actual, np.broadcast_to(array.sum(axes, float, keepdims=True), actual.shape), 1e-4)


def test_rows_keep_nan_and_infinities_to_themselves():
    array = np.random.default_rng(0).normal(0, 9, (6, 301)).astype("f")
    array[0, 300], array[1, 5], array[2, :200], array[3] = np.nan, np.inf, -np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        powers = np.exp(array.astype(float) - array.max(1, keepdims=True))
    assert_matches(mst.compile(mst.softmax)(on_cpu(array)), (powers / powers.sum(1, keepdims=True)).astype("f"))


def test_graph_mode_turns_native_once_it_pays_and_keeps_its_bits(numpy_loops, monkeypatch):
    monkeypatch.setattr(choosing, "_WORTH_COMPILING", 1 << 20)
    a, b = np.random.default_rng(0).normal(size=(2, 100_003)).astype("f")
    for _ in range(5):
        with mst.graph_mode():
            result = mst.sqrt(abs(on_cpu(a) * on_cpu(b) + 0.1)) / 3
        assert_same_bits(result.evaluate(), np.sqrt(abs(a * b + 0.1)) / 3)
    assert len(numpy_loops) == 2


@pytest.mark.parametrize("seed", range(30))
def test_convolution_and_pooling_agree_with_eager_mode(seed, monkeypatch, numpy_loops):
    if seed % 3 == 0:
        monkeypatch.setattr(jit, "processor", partial(jit.processor()._replace, lanes=8, registers=16))
    rng = np.random.default_rng(seed)
    groups, inputs, outputs, batch = rng.choice([1, 1, 3]), *rng.integers(1, [20, 20, 3])
    taps, stride, dilation = (tuple(rng.integers(1, most, 2).tolist()) for most in (5, 4, 3))
    padding = tuple(each // 2 * int(rng.integers(2)) for each in taps)
    x = on_cpu(small_numbers((batch, groups * inputs, *rng.integers(8, 70, 2)), seed=seed))
    weight, bias = (on_cpu(small_numbers((groups * outputs, *rest))) for rest in ((inputs, *taps), ()))

    def f(x):
        plain = mst.nn.conv2d(x, weight, None, stride, padding, dilation, int(groups))
        biased = mst.relu(mst.nn.conv2d(x, weight, bias, stride, seed % 4, dilation, int(groups)))
        largest = mst.nn.max_pool2d(x - 9, taps, stride, padding, dilation, seed % 2 == 0)
        return plain, biased, largest, mst.nn.avg_pool2d(x, taps, stride, padding)

    for compiled, eager in zip(mst.compile(f)(x), f(x), strict=True):
        assert_matches(compiled, eager.numpy())


@pytest.mark.parametrize("seed", range(8))
def test_stacks_of_small_products_read_any_window(seed):
    m, k, n = np.random.default_rng(seed).integers([1, 1, 16], 90).tolist()
    a, b = small_numbers((2, m, 3, k + 1), seed=seed), small_numbers((3, n, k) if seed % 2 else (3, k, n))

    def f(xp, a, b):
        return xp.permute_dims(a[..., 1:], (0, 2, 1, 3)) @ (xp.permute_dims(b, (0, 2, 1)) if seed % 2 else b) + 1

    assert_same_bits(mst.compile(partial(f, mst))(on_cpu(a), on_cpu(b)), f(np, a, b))


@pytest.mark.parametrize("length", [2, 3, 4, 5, 10, 16, 17, 32, 33])
def test_short_rows_and_transposes(length):
    array = np.random.default_rng(length).normal(size=(40_003, length)).astype("f")
    powers = np.exp(array.astype(float))
    assert_matches(mst.compile(mst.softmax)(on_cpu(array)), (powers / powers.sum(1, keepdims=True)).astype("f"))
    for each in array, array.T.copy():
        assert_same_bits(mst.compile(lambda x: mst.permute_dims(x, (1, 0)))(on_cpu(each)), each.T.copy())
        assert_same_bits(mst.compile(lambda x: x * 2 - x[0])(on_cpu(each)), each * 2 - each[0])


def check_some_graphs(count):
    for seed, shapes, is_whole in itertools.product(range(count), (SMALL, LARGE), (True, False)):
        check_random_graph(seed, shapes, is_whole, "cpu")


@pytest.mark.parametrize("lanes", [4, 8])
def test_narrower_processors_get_the_same_results(lanes, monkeypatch, numpy_loops):
    monkeypatch.setattr(jit, "processor", partial(jit.processor()._replace, lanes=lanes, registers=16))
    check_some_graphs(8)


def test_without_native_code_compiled_functions_run_in_numpy(monkeypatch, numpy_loops):
    monkeypatch.setattr(choosing, "has_native", lambda: False)
    check_some_graphs(25)
    assert any(not loop.exact and len(loop.program) > 1 for loop in numpy_loops)


@pytest.mark.parametrize("how", ["sys.modules['llvmlite'] = None", "os.environ['MSTENSOR_NATIVE'] = '0'"])
def test_the_extra_is_optional(how):
    printed = run_python(f"""
        import os, sys
        {how}
        import mstensor as mst
        print(mst.compile(mst.softmax)(mst.ones(4, device="cpu")).tolist(), "llvmlite.binding" in sys.modules)
    """)
    assert printed == "[0.25, 0.25, 0.25, 0.25] False\n"
