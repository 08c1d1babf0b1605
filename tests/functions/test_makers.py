import math
from statistics import NormalDist

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mstensor as mst
from mstensor import initializers

COUNT = 40_000


def assert_follows(values, cdf):
    """Kolmogorov's test, at a level that a right sample fails once in a billion."""
    sample = np.sort(values.numpy().ravel().astype(float))
    ranks = np.arange(0, sample.size, 97)
    assert max(abs(cdf(sample[at]) - at / sample.size) for at in ranks) < 3.3 / math.sqrt(sample.size)


def evenly_within(boundary):
    return lambda x: (x + boundary) / (2 * boundary)


def test_constants_match_numpy(device, dtype):
    for ours, theirs in [
        (mst.zeros((3, 5), dtype, device=device), np.zeros((3, 5), dtype)),
        (mst.ones((), dtype, device=device), np.ones((), dtype)),
        (mst.ones((2, 0), dtype, device=device), np.ones((2, 0), dtype)),
        (mst.full(7, dtype.type(3), device=device), np.full(7, 3, dtype)),
        *((mst.eye(*dims, dtype, device=device), np.eye(*dims, 0, dtype)) for dims in [(3, None), (5, 2), (0, 2)]),
    ]:
        assert str(ours.device).startswith(device)
        assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.parametrize("value", [np.uint64(2**64 - 1), np.int64(-(2**63)), np.float64(0.1), np.float32(-0.0)])
def test_full_keeps_every_bit(device, value):
    assert mst.full(3, value, device=device).get_byte_data() == np.full(3, value).tobytes()


def test_python_numbers_choose_the_type():
    assert [mst.full(1, each).dtype for each in (True, 1, 1.0)] == [mst.bool, mst.int64, mst.float32]


def test_makers_have_values_in_graph_mode(device):
    with mst.graph_mode():
        for maker in (mst.zeros, mst.ones, mst.eye, mst.random_normal, mst.uniform, mst.initialize):
            assert maker(2, device=device).is_concrete


def test_is_zero_ends_with_a_write(device):
    t = mst.zeros((2, 2), device=device)
    view = t.flatten()
    assert (t.is_zero, view.is_zero, t.is_none, mst.tensor([0.0], device=device).is_zero) == (True, True, False, False)
    view.set_data([0.0, 1.0, 0.0, 0.0])
    assert (t.is_zero, view.is_zero) == (False, False)


def test_is_zero_sees_a_write_through_an_export():
    t = mst.zeros(2, device="cpu")
    np.asarray(t)[0] = 1
    assert not t.is_zero


def test_seeds_give_numpys_frozen_stream_on_every_device(device):
    def frozen():
        return np.random.RandomState(np.random.PCG64(7 << 64 | 2**64 - 1))

    normal = mst.random_normal(COUNT + 1, 2.0, seed=7, seed2=-1, device=device)
    assert_array_equal(normal.numpy(), frozen().normal(0, 2, COUNT + 1).astype("f4"))
    even = mst.uniform(5, 2.0, mst.float64, seed=7, seed2=-1, device=device)
    assert_array_equal(even.numpy(), frozen().uniform(-2, 2, 5))


def test_a_seed_of_0_is_a_seed():
    for make in mst.random_normal, mst.uniform, mst.initialize:
        assert make(4, seed=0).tolist() == make(4, seed=0).tolist() == make(4, seed2=0).tolist() != make(4).tolist()


def test_other_seeds_and_no_seeds_give_other_values():
    seeds = [(None, None), (None, None), (0, 0), (1, 0), (0, 1), (1, 1), (2**32, 0)]
    assert len({mst.random_normal(4, seed=a, seed2=b).get_byte_data() for a, b in seeds}) == len(seeds)


def test_default_spreads(device):
    assert_follows(mst.random_normal(COUNT, device=device), NormalDist(0, 0.01).cdf)
    assert_follows(mst.uniform(COUNT, device=device), evenly_within(0.01))


@pytest.mark.parametrize(
    ("initializer", "cdf"),
    [
        (mst.InitType.NORMAL, NormalDist(0, 0.01).cdf),
        (mst.InitType.TRUNCNORM, NormalDist(0, 0.01).cdf),
        (mst.InitType.UNIFORM, evenly_within(0.07)),
        (mst.InitType.XAVIERUNIFORM, evenly_within(math.sqrt(6 / (40 * 25 + 50 * 25)))),
        (initializers.RandomNormalInitializer(3), NormalDist(0, 3).cdf),
        (initializers.UniformInitializer(range=2), evenly_within(2)),
        (initializers.XavierUniformInitializer(gain=2), evenly_within(2 * math.sqrt(6 / 2250))),
    ],
)
def test_initializers(device, initializer, cdf):
    t = mst.initialize((50, 40, 5, 5), initializer, seed=1, device=device)
    assert str(t.device).startswith(device)
    assert_follows(t, cdf)


def test_constant_init_types(device):
    assert mst.initialize(2, mst.InitType.ZERO, device=device).is_zero
    assert mst.initialize(2, mst.InitType.ONE, mst.bool, device=device).tolist() == [True, True]


@pytest.mark.parametrize("bounds", [(-2, 2), (-1, 9), (-1e-3, 1e-3), (0, math.inf), (1, 3), (40, 41), (-41, -40)])
def test_truncated_normal_has_absolute_bounds(bounds):
    def beyond(x):
        return math.erfc(math.copysign(1, sum(bounds)) * x / 2 / math.sqrt(2))

    left, right = bounds
    t = mst.initialize(COUNT, initializers.TruncatedNormalInitializer(2, left, right), seed=1)
    assert left <= mst.min(t).item() <= mst.max(t).item() <= right
    assert_follows(t, lambda x: (beyond(left) - beyond(x)) / (beyond(left) - beyond(right)))


def test_narrowing_never_passes_a_bound():
    assert float(np.float16(0.07)) > 0.07
    assert float(np.abs(mst.uniform(COUNT, 0.07, mst.float16, seed=1).numpy()).max()) <= 0.07


def test_initializing_from_a_file(device, tmp_path):
    np.save(tmp_path / "w.npy", np.arange(6.0).reshape(2, 3))
    reader = initializers.ReadFileInitializer(tmp_path / "w.npy")
    t = mst.initialize((2, 3), reader, device=device)
    assert (t.dtype, t.tolist(), str(t.device)[:3]) == (mst.float32, [[0, 1, 2], [3, 4, 5]], device)
    with pytest.raises(mst.MSTensorError, match=r"\(3, 2\).*\(2, 3\)"):
        mst.initialize((3, 2), reader)


def test_an_initializer_of_ones_own(device):
    class Identity(initializers.BaseInitializer):
        def make(self, shape, dtype, *, device, **_):
            return mst.eye(*shape, dtype, device=device)

    assert mst.initialize([1, 2], Identity(), device=device).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mst.zeros((2, -1)), "0 or more"),
        (lambda: mst.eye(2.5), "integers"),
        (lambda: mst.eye(2, mst.int32), "dtype="),
        (lambda: mst.full(2, mst.int32), "dtype="),
        (lambda: mst.full(2, [1, 2]), "one number"),
        (lambda: mst.full(2, 1.5, mst.int32), "astype"),
        (lambda: mst.full(2, 256, mst.uint8), "0 to 255, got 256"),
        (lambda: mst.random_normal(2, -1), "sigma.*-1"),
        (lambda: mst.random_normal(2, mst.float16), "number as sigma"),
        (lambda: mst.random_normal(2, dtype=mst.int32), "float.*int32"),
        (lambda: mst.random_normal(99, 1e6, mst.float16), "float16"),
        (lambda: mst.random_normal(2, seed=0.5), "integer"),
        (lambda: mst.uniform(2, math.nan), "boundary.*nan"),
        (lambda: mst.initialize(2, mst.InitType.XAVIERUNIFORM), "2 or more"),
        (lambda: mst.initialize(2, initializers.UniformInitializer), "instance"),
        (lambda: mst.initialize(2, initializers.ReadFileInitializer()), "name of a file"),
        (lambda: initializers.TruncatedNormalInitializer(1, 2, -2), "left below right"),
        (lambda: mst.initialize(2, initializers.TruncatedNormalInitializer(1, 1.0001, 1.0002), "f2"), "between"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mst.MSTensorError, match=message):
        call()


def test_a_type_does_not_pass_for_a_count():
    with pytest.raises(TypeError, match="dtype="):
        mst.linspace(0, 1, mst.float64)


@pytest.mark.parametrize("make", [mst.fft.fftfreq, mst.fft.rfftfreq])
def test_frequencies_past_the_limit_are_refused_at_once(make):
    with pytest.raises(MemoryError, match="expected a gpu tensor"):
        make(1 << 45, device="gpu")


def test_a_bare_number_is_not_the_type_of_an_identity():
    with pytest.raises(TypeError, match="expected a type as argument 3"):
        mst.eye(2, 2, 32)
    assert mst.eye(2, 2, dtype=32).dtype is mst.int8
