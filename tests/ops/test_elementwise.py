"""Every row of the op table, on each device and dtype, against NumPy."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import DTYPES, FLOATS, INTEGERS, assert_matches, on_the_adapter, random_bits, small_numbers

import mstensor as mst
from mstensor._ops.table import ELEMENTWISE

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INVERSES = {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}
CURVES = {
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "sigmoid",
    "erf",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
}
HOST_IN_FLOAT64 = {"pow", "logaddexp", *CURVES, *INVERSES}
REAL_VALUED = {"divide", "reciprocal", "sqrt", "hypot", "copysign", "nextafter", *HOST_IN_FLOAT64} - {"pow"}
ROUNDINGS = {"floor", "ceil", "trunc", "round", "floor_divide", "remainder"}
SHIFTS = {"bitwise_left_shift", "bitwise_right_shift"}
NO_BOOLS = {"subtract", "pow", "negative", "positive", "conj", "sign", "square", "relu", *ROUNDINGS, *SHIFTS}
CASES = [(name, dtype) for name in ELEMENTWISE for dtype in DTYPES]


def refuses(name, dtype):
    return (dtype == "bool" and name in NO_BOOLS) or (dtype in FLOATS and name.startswith("bitwise"))


def works_in_float64(name, dtype):
    return dtype == np.float64 or (name in ("sin", "cos", "tan") and dtype.kind in "iu" and dtype.itemsize >= 4)


def numpy_answer(name, *arrays):
    if arrays[0].dtype.kind != "f" and works_in_float64(name, arrays[0].dtype):
        return getattr(np, name)(*arrays).astype(np.float32)
    if name in REAL_VALUED and arrays[0].dtype.kind != "f":
        arrays = [each.astype(np.float32) for each in arrays]
    if name == "sigmoid":
        return np.exp(-np.logaddexp(0, -arrays[0].astype(np.longdouble))).astype(arrays[0].dtype)
    if name == "relu":
        return np.where(arrays[0] <= 0, 0, arrays[0])
    if name == "erf":
        return np.vectorize(math.erf, [float])(arrays[0]).astype(arrays[0].dtype)
    return getattr(np, name)(*arrays)


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype not in FLOATS:
        limits = np.iinfo(dtype)
        candidates = [0, 1, 2, 3, 7, 63, -1, -2, -3, -7, limits.min, limits.min + 1, limits.max - 1, limits.max]
        return np.array([each for each in candidates if each >= limits.min], dtype)
    limits = np.finfo(dtype)
    tiny, normal = limits.smallest_subnormal, limits.smallest_normal
    sizes = [0, tiny, 1000 * tiny, normal, 1.5 * normal, 1e-30, 1e-6, 0.1, 0.5, 1, 1.0001, 1.5, 2, 2.5, 3, np.pi, 7, 40]
    sizes += [88, 95, 200, 1e4, 1e8, 1e10, 1e30, limits.max, np.inf]
    return np.array([*sizes, *(-float(each) for each in sizes), np.nan], float).astype(dtype)


def check(name, arrays, device):
    if name == "pow" and arrays[1].dtype.kind == "i":
        arrays = [arrays[0], np.maximum(arrays[1], 0)]  # NumPy has no answer for the others.
    if name == "where":
        arrays = [arrays[0] != 0, *arrays[1:]]
    tensors = [mst.tensor(each, device=device) for each in arrays]
    with on_the_adapter(
        device, host_fallbacks=int(name in HOST_IN_FLOAT64 and works_in_float64(name, arrays[0].dtype))
    ):
        result = getattr(mst, name)(*tensors)
    # Which of two equal zeros is the larger depends on the processor, and NumPy's float16 nextafter is not C's.
    zeros_have_signs = name not in ("maximum", "minimum") and (name, arrays[0].dtype.name) != ("nextafter", "float16")
    assert_matches(result, numpy_answer(name, *arrays), f"{name} of {arrays}", zeros_have_signs)


def arity(name):
    return len(ELEMENTWISE[name].operands.split())


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_every_combination_of_edge_values_and_random_bits(name, dtype, device):
    if refuses(name, dtype):
        with pytest.raises(TypeError, match=f"{name} expected .* operands, got {dtype}"):
            getattr(mst, name)(*[mst.tensor(edge_values(dtype), device=device)] * arity(name))
        return
    check(name, [each.ravel() for each in np.meshgrid(*[edge_values(dtype)] * arity(name))], device)
    # Multiplying makes signalling NaNs quiet; C libraries disagree about them.
    noise = [random_bits((5003,), dtype, seed) for seed in range(arity(name))]
    check(name, [each * 1 if dtype in FLOATS else each for each in noise], device)


@pytest.mark.parametrize("name", ELEMENTWISE)
@given(data=st.data())
def test_generated_values(name, device, data):
    dtype = data.draw(st.sampled_from([each for each in reversed(DTYPES) if not refuses(name, each)]))
    shape = data.draw(hnp.array_shapes(min_dims=0, max_dims=3, max_side=3))
    arrays = [data.draw(hnp.arrays(dtype, shape)) for _ in range(arity(name))]
    check(name, [np.asarray(each * 1) if dtype in FLOATS else each for each in arrays], device)


@pytest.mark.parametrize("name", sorted({*CURVES, *INVERSES} - {"atan2"}))
def test_transcendentals_keep_their_relative_error_near_their_zeros(name, device):
    turns = np.arange(1, 4000) * (np.pi / 2)
    near_one = 1 + np.arange(-500, 500) * 2.0**-23
    check(name, [np.concatenate([turns, near_one, near_one - 2, np.linspace(-110, 110, 9001)]).astype("f")], device)


@pytest.mark.parametrize("name", [name for name in ELEMENTWISE if not refuses(name, "float32") and name != "nextafter"])
def test_many_blocks_on_the_host_agree_with_a_wider_type(name):
    """Here the oracle is not the loop under test: it has twice the bits, and meets the operands in another order."""
    source = np.random.default_rng(0)
    arrays = [source.uniform(-4, 4, (1201, 499)).astype("f") for _ in range(arity(name))]
    arrays[0] = arrays[0] > 0 if name == "where" else arrays[0]
    result = getattr(mst, name)(*(mst.tensor(each, device="cpu") for each in arrays)).numpy()
    expected = numpy_answer(name, *(each.T.astype(float) for each in arrays)).T
    np.testing.assert_allclose(result, expected, 1e-5, 1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_nextafter_takes_one_step(dtype, device):
    a, b = (each.ravel() for each in np.meshgrid(edge_values(dtype), edge_values(dtype)))
    result = mst.nextafter(mst.tensor(a, device=device), mst.tensor(b, device=device))
    np.testing.assert_array_equal(result.numpy(), np.nextafter(a, b))


def test_whole_results_are_exact_in_kernels():
    powers = np.arange(11, dtype="f")
    assert mst.log10(mst.tensor(10**powers, device="gpu")).tolist() == powers.tolist()
    assert mst.log2(mst.tensor(2 ** (-14 * powers), device="gpu")).tolist() == (-14 * powers).tolist()
    assert mst.hypot(mst.tensor([3.0, 5, 8], device="gpu"), [4.0, 12, 15]).tolist() == [5, 13, 17]


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 5e-7), ("float64", 1e-15)])
def test_erf_is_right_to_the_last_digits(dtype, bound, device):
    x = np.linspace(-7, 7, 20_000, dtype=dtype)
    np.testing.assert_allclose(mst.erf(mst.tensor(x, device=device)).numpy(), list(map(math.erf, x)), bound)


@pytest.mark.parametrize("target", DTYPES)
@pytest.mark.parametrize("source", DTYPES)
def test_astype(source, target, device):
    values = edge_values(source)
    if source in FLOATS and target not in [*FLOATS, "bool"]:
        # Beyond the integer's range, C and so NumPy leave the result open.
        limits = np.iinfo(target)
        values = values[(values.astype(float) > limits.min - 1) & (values.astype(float) < limits.max)]
    assert_matches(mst.astype(mst.tensor(values, device=device), target), values.astype(target))


def test_every_half_precision_value_survives_and_every_tie_rounds_to_even(device):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    np.testing.assert_array_equal(mst.tensor(halves, device=device).astype("float32").numpy(), halves.astype("f"))
    ties = (halves[:0x7BFF].astype("f") + halves[1:0x7C00].astype("f")) / 2
    np.testing.assert_array_equal(mst.tensor(ties, device=device).astype("float16").numpy(), ties.astype("e"))


@given(shapes=hnp.mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=4, max_dims=4))
def test_broadcasting(shapes, device):
    condition, a, b = map(small_numbers, shapes.input_shapes, ["bool", "int8", "float32"], range(3))
    result = mst.where(*(mst.tensor(each, device=device) for each in (condition, a, b)))
    assert_matches(result, np.where(condition, a, b))


@pytest.mark.parametrize(
    "shapes",
    [((301, 260), (260,)), ((301, 260), (301, 1)), ((301, 1), (1, 257)), ((3, 1, 70001), (2, 1)), ((70001,), ())],
)
def test_broadcasting_across_blocks_and_pages(shapes, any_form):
    a, b = (small_numbers(shape, seed=seed) for seed, shape in enumerate(shapes))
    with on_the_adapter(any_form):
        assert_matches(mst.tensor(a, device=any_form) - mst.tensor(b, device=any_form), a - b)


BINARY = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
    "and_",
    "or_",
    "xor",
    "lshift",
    "rshift",
]


@pytest.mark.parametrize("name", BINARY)
def test_operators_take_tensors_scalars_and_arrays_on_either_side(name, device):
    function, array = getattr(operator, name), np.array([1, 2, 3, 5], np.int32)
    tensor = mst.tensor(array, device=device)
    dtype = np.float32 if name == "truediv" else function(array, array).dtype
    for ours, theirs in [(tensor, array), (3, 3), (np.int64(3), 3), (array[::-1], array[::-1])]:
        assert_matches(function(tensor, ours), function(array, theirs).astype(dtype))
        assert_matches(function(ours, tensor), function(theirs, array).astype(dtype))


@pytest.mark.parametrize("function", [operator.neg, operator.abs, operator.invert])
def test_unary_operators(function, device):
    array = np.array([-2, 0, 5], np.int16)
    assert_matches(function(mst.tensor(array, device=device)), function(array))


def test_powers_of_two_and_a_half_are_square_and_sqrt(device):
    array = np.array([-np.inf, -3, -0.0, 2], np.float64)
    tensor = mst.tensor(array, device=device)
    with on_the_adapter(device):  # pow itself would run float64 on the host.
        assert_matches(tensor**2, np.square(array))
        assert_matches(tensor**0.5, np.sqrt(array))


def test_whole_powers_are_exact(device):
    assert (mst.tensor([-2.0, 3.0, 10.0, 0.0], device=device) ** 3).tolist() == [-8, 27, 1000, 0]


def test_negative_integer_powers(device):
    bases = mst.tensor([1, -1, -1, 2, 0], "int32", device=device)
    assert (bases ** mst.tensor([-5, -3, -2, -1, -1], "int32", device=device)).tolist() == [1, -1, 1, 0, 0]
    with pytest.raises(ValueError, match="exponent of 0 or more"):
        bases**-1


def test_a_fused_kernel_is_not_simplified(device):
    x, big, odd = (mst.tensor([each] * 2, device=device) for each in (1.0, 1e8, np.inf))
    with mst.graph_mode():
        results = (big + x) - big, (odd - odd) * 0.0, odd / odd, (x < 0).astype("float32") * odd
    actual = [each.numpy()[0] for each in mst.evaluate(*results)]
    np.testing.assert_array_equal(actual, [0, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("narrow", [each for each in INTEGERS if "64" not in each])
def test_integers_keep_their_value_when_a_kernel_widens_them(narrow, device):
    def results(xp, a, b):
        wide = a.astype("int64")
        return [a % b, a // b, xp.abs(wide) + xp.sign(wide) + wide**3, (wide < 0) ^ (wide > 5), xp.maximum(a, b)]

    a, b = (each.ravel() for each in np.meshgrid(edge_values(narrow), np.array([768, 7, -7, 1 << 40])))
    tensors = mst.tensor(a, device=device), mst.tensor(b, device=device)
    for function in results, mst.compile(results):
        for actual, expected in zip(function(mst, *tensors), results(np, a, b), strict=True):
            assert_matches(actual, expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_quotients_and_roots_are_rounded_correctly(dtype, any_form):
    a, b = (np.concatenate([edge_values(dtype), random_bits((20_000,), dtype, seed)]) for seed in (1, 2))
    whole = np.arange(1, 2000, dtype=dtype)
    a, b = np.concatenate([a, whole, whole * 3]), np.concatenate([b, whole, whole])
    with on_the_adapter(any_form):
        quotient = mst.tensor(a, device=any_form) / mst.tensor(b, device=any_form)
        root = mst.sqrt(mst.tensor(a, device=any_form))
    np.testing.assert_array_equal(quotient.numpy(), a / b)
    np.testing.assert_array_equal(root.numpy(), np.sqrt(a))


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize("dtype", FLOATS)
def test_relu_of_negative_zero_is_zero(dtype, size, device):
    x = mst.tensor(np.full(size, -0.0, dtype), device=device)
    for function in mst.relu, mst.compile(mst.relu):
        assert not np.signbit(function(x).numpy()).any()


def test_integer_comparisons_are_exact_beyond_either_range(device):
    unsigned, signed = np.array([0, 2**63 + 1, 2**63 - 1], np.uint64), np.array([-1, 2**63 - 1, 2**63 - 2])
    a, b = mst.tensor(unsigned, device=device), mst.tensor(signed, device=device)
    for function in (operator.lt, operator.eq, operator.ge):
        assert_matches(function(a, b), function(unsigned, signed))
        assert_matches(function(b, a), function(signed, unsigned))
        assert_matches(function(a, -1), function(unsigned, -1))
        assert_matches(function(2**70, b), function(2**70, signed))


@pytest.mark.parametrize("bounds", [(-1, 2), (None, 0.5), (0, None), (None, None), (3, 1), (np.nan, 1)])
def test_clip(bounds, device):
    array = np.array([-np.inf, -2, 0.25, 5, np.nan], np.float32)
    tensor = mst.tensor(array, device=device)
    assert_matches(mst.clip(tensor, *bounds), np.clip(array, *bounds))
    as_tensors = [None if each is None else mst.tensor(each, "float32", device=device) for each in bounds]
    assert_matches(mst.clip(tensor, *as_tensors), np.clip(array, *bounds))


def test_clip_ignores_a_bound_beyond_the_type(device):
    assert mst.clip(mst.tensor([0, 200], "uint8", device=device), -5, 300).tolist() == [0, 200]
