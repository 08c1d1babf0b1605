"""`mst.random`: the cipher's published answers, the distributions against SciPy, and the state."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from math import inf

import numpy as np
import pytest
from scipy import special, stats
from support import on_the_adapter, run_python

import mstensor as mst
from mstensor._ops.random import threefry
from mstensor._ops.term import Term
from mstensor._tensor.operands import operand
from mstensor.random import Generator

COUNT = 20_000


def test_threefry_gives_random123s_known_answers(device):
    # Key, counter and result.
    rows = [
        [0, 0, 0, 0, 0x6B200159, 0x99BA4EFE],
        [*[0xFFFFFFFF] * 4, 0x1CB996FC, 0xBB002BE7],
        [0x13198A2E, 0x03707344, 0x243F6A88, 0x85A308D3, 0xC4923A9C, 0x483DF7A0],
    ]
    columns = np.array(rows, np.uint32).T
    words = [Term(operand(mst.tensor(each, device=device))) for each in columns[:4]]
    results = [mst.Tensor(each.node).evaluate().tolist() for each in threefry(words[:2], words[2:])]
    assert results == columns[4:].tolist()


def exact_draws(generator):
    return [
        generator.uniform((40, 25)),
        generator.uniform(1000, -0.3, 7.1),
        generator.integers(1000, -5, 1000),
        generator.permutation(300),
    ]


def test_a_seed_gives_the_same_bits_on_both_devices_and_in_every_mode(device):
    expected = [each.tolist() for each in exact_draws(Generator(0, device="cpu"))]
    with on_the_adapter(device):
        assert [each.tolist() for each in exact_draws(Generator(0, device=device))] == expected
        assert [each.tolist() for each in mst.compile(lambda: exact_draws(Generator(0, device=device)))()] == expected
    generator = Generator(0, device=device)
    with mst.graph_mode():
        lazy = exact_draws(generator)
    assert generator.state.tolist() == [0, 0, 4, 0]
    assert [each.evaluate().tolist() for each in lazy] == expected


def test_a_compiled_function_draws_afresh_as_the_plain_one_does(device):
    plain, traced, traces = Generator(7, device=device), Generator(7, device=device), []
    compiled = mst.compile(lambda: traces.append(1) or (traced.uniform(3), traced.integers(3, 0, 99)))
    for _ in range(3):
        assert [each.tolist() for each in compiled()] == [plain.uniform(3).tolist(), plain.integers(3, 0, 99).tolist()]
    assert len(traces) == 1


def test_a_default_generator_that_a_trace_first_needs_goes_on_outside_it():
    printed = run_python("""
        import mstensor as mst
        draw = lambda: mst.random.integers((), 0, 2**30, device="cpu")
        compiled = mst.compile(draw)
        for calls in [compiled, compiled, draw, compiled], [draw] * 4, [compiled] * 4:
            mst.random.seed(3)
            print([each().item() for each in calls])
    """)
    assert len(set(printed.splitlines())) == 1
    assert len(set(printed.splitlines()[0].split())) == 4


def test_distributions(device):
    generator = Generator(1, device=device)
    with on_the_adapter(device):
        even, bell = generator.uniform(COUNT, -2, 3).numpy(), generator.normal(COUNT, 4, 0.5).numpy()
        logits = np.float32([1e6, 1e6 + 2, -inf, 1e6 - 1])
        classes = generator.categorical(mst.broadcast_to(mst.tensor(logits, device=device), (COUNT, 4))).numpy()
    assert stats.kstest(even, stats.uniform(-2, 5).cdf).pvalue > 0.01
    assert stats.kstest(bell, stats.norm(4, 0.5).cdf).pvalue > 0.01
    assert abs(np.corrcoef(even, bell)[0, 1]) < 0.03
    counts, shares = np.bincount(classes), special.softmax(logits.astype(float))
    assert counts[2] == 0
    assert stats.chisquare(counts[[0, 1, 3]], shares[[0, 1, 3]] * COUNT).pvalue > 0.01


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (-3, 9, "int8"),
        (0, 3 << 30, "int64"),
        (-(2**31), 2**31, "int32"),
        (-(2**62), 2**63, "int64"),
        (0, 2**64, "uint64"),
        (2**63, 2**63 + 12, "uint64"),
    ],
)
def test_integers_are_even_over_any_range(low, high, dtype):
    drawn = Generator(2, device="cpu").integers(COUNT, low, high, dtype=dtype).tolist()
    assert low <= min(drawn) <= max(drawn) < high
    assert stats.chisquare(np.bincount([(each - low) * 12 // (high - low) for each in drawn])).pvalue > 0.005
    assert stats.chisquare(np.bincount([each % 3 for each in drawn])).pvalue > 0.005


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_uniform_never_reaches_its_upper_bound(dtype):
    generator, step = Generator(3, device="cpu"), float(np.finfo(dtype).eps)
    assert set(generator.uniform(200, 1, 1 + 2 * step, dtype=dtype).tolist()) == {1, 1 + step}
    drawn = generator.uniform(COUNT, dtype=dtype).numpy()
    assert drawn.max() < 1
    assert stats.kstest(drawn.astype(float), "uniform").pvalue > 0.01


@pytest.mark.parametrize("row", [[-inf, -inf], [0, np.nan]])
def test_categorical_refuses_logits_that_are_no_distribution(row, device):
    with pytest.raises(mst.MSTensorError, match="no NaN and are not all -inf"):
        mst.random.categorical(mst.tensor([[0.0, 1.0], row], device=device)).tolist()


def test_all_orders_are_equally_likely():
    generator = Generator(4, device="cpu")
    _, counts = np.unique([generator.permutation(3).tolist() for _ in range(300)], axis=0, return_counts=True)
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 0.01


def test_a_saved_state_goes_on_where_it_was(tmp_path, device):
    generator, resumed = Generator(5, device="cpu"), Generator(device=device)
    generator.normal(3)
    mst.save_weights(tmp_path / "state.safetensors", {"random": generator.state})
    resumed.state = mst.load_weights(tmp_path / "state.safetensors")["random"]
    others = resumed, copy.deepcopy(generator), pickle.loads(pickle.dumps(generator))
    assert [each.uniform(3).tolist() for each in others] == [generator.uniform(3).tolist()] * 3


def test_an_earlier_state_rewinds():
    generator = Generator(5)
    before, drawn = generator.state, generator.uniform(3).tolist()
    generator.state = before
    assert generator.uniform(3).tolist() == drawn


def test_the_count_of_draws_carries():
    generator = Generator(0)
    generator.state = mst.tensor([0, 0, 2**32 - 1, 0], mst.uint32)
    generator.uniform(1)
    assert generator.state.tolist() == [0, 0, 0, 1]
    assert generator.uniform(4).tolist() != Generator(0).uniform(4).tolist()


def test_threads_never_share_a_draw():
    generator = Generator(6, device="cpu")
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: tuple(generator.uniform(2).tolist()), range(200)))) == 200


def test_seed_restarts_all_that_has_no_seed_of_its_own(device):
    def draws(seed):
        mst.random.seed(seed)
        results = mst.random.normal(3, device=device), mst.nn.dropout(mst.ones(64, device=device)), mst.random_normal(3)
        return [each.tolist() for each in results]

    assert draws(0) == draws(0)
    assert all(a != b for a, b in zip(draws(None), draws(None), strict=True))


def test_forked_workers_draw_their_own_numbers():
    printed = run_python("""
        import os, mstensor as mst
        mst.random.uniform(1, device="cpu")
        child = os.fork()
        os.write(1, f"{mst.random.integers((), 0, 2**60, device='cpu').item()} ".encode())
        os.waitpid(child, 0) if child else os._exit(0)
    """)
    assert len(set(printed.split())) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: Generator(0.5), "integer as a seed"),
        (lambda g: g.uniform(2, 1, 0), "as high"),
        (lambda g: g.uniform(2, dtype="int32"), "float dtype"),
        (lambda g: g.normal(2, 0, -1), "as std"),
        (lambda g: g.integers(2, 3, 3), "low below high"),
        (lambda g: g.integers(2, 0, 300, dtype="uint8"), "fits uint8"),
        (lambda g: g.categorical(mst.zeros((2, 0))), "classes"),
        (lambda g: setattr(g, "state", mst.zeros(4)), "uint32"),
        (lambda g: mst.compile(lambda: Generator().uniform(2))(), "make it outside"),
        (lambda g: mst.compile(lambda: mst.random.seed(1))(), "call it outside"),
    ],
)
def test_refusals_leave_the_state(call, message):
    generator = Generator(0)
    with pytest.raises(mst.MSTensorError, match=message):
        call(generator)
    assert generator.state.tolist() == [0] * 4
