import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_matches, assert_same_bits, counting, small_numbers

import mstensor as mst

STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * b * 0.3,
    lambda a, b: mst.where(a > b, a, -b),
    lambda a, b: mst.tanh(a) - 0.1,
    lambda a, b: a - mst.max(b, axis=0),
    lambda a, b: a.astype("float16") / 3 + b,
    lambda a, b: a[::-1] + b,
]


def test_results_have_no_value_until_evaluated(device):
    x = mst.tensor([1.0, 2.0], device=device)
    with counting() as growth, mst.graph_mode():
        lazy = (x + x) > 3
    assert (lazy.shape, lazy.dtype, lazy.is_concrete, growth.gpu_dispatches) == ((2,), mst.bool, False, 0)
    for read in (lazy.numpy, lazy.tolist, lazy.get_byte_data, lazy.download, lambda: np.asarray(lazy)):
        with pytest.raises(ValueError, match=r"call evaluate\(\)"):
            read()
    assert lazy.evaluate().tolist() == [False, True]
    assert not lazy.is_concrete
    assert (~lazy).tolist() == [True, False]


def test_ops_that_need_no_work_are_deferred_too(device):
    x = mst.tensor([[1.0, 2.0]], device=device)
    with mst.graph_mode():
        results = +x[0], mst.squeeze(+x), x.astype("float32").flatten(), x.to(device).flatten()
    assert [(each.is_concrete, each.evaluate().tolist()) for each in results] == [(False, [1, 2])] * 4


@given(plan=st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=6))
def test_eager_and_graph_mode_agree_to_the_bit(plan, device):
    def run():
        values = [mst.tensor(np.linspace(-2, 2, 15, dtype="f").reshape(5, 3), device=device)]
        for step, first, second in plan:
            values.append(step(values[first % len(values)], values[second % len(values)]))
        return values[-1]

    assert_same_bits(mst.graph_mode()(run)().evaluate(), run().numpy())


def test_a_run_of_elementwise_ops_is_one_kernel():
    a, b = small_numbers((6, 5)), small_numbers((5,), "int32")
    x, bias = mst.tensor(a, device="gpu"), mst.tensor(b, device="gpu")
    with mst.graph_mode():
        shared = x * 2 + bias * 3
        result = mst.where(shared > 0, mst.sqrt(shared), shared * shared).astype("float16")
    with counting() as growth:
        value = result.evaluate()
    assert (growth.gpu_dispatches, growth.host_fallbacks) == (1, 0)
    expected = a * 2 + b * 3
    assert_matches(value, np.where(expected > 0, np.sqrt(abs(expected)), expected**2).astype("e"))


def test_a_fused_run_on_the_host_stores_nothing_but_its_result():
    array = small_numbers((3_000_017,))
    x = mst.tensor(array, device="cpu")
    with mst.graph_mode():
        result = (x * 2 + 1) * (x - 3) + abs(x) * (x + 5)
    tracemalloc.start()
    value = result.evaluate()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.8 * array.nbytes
    assert_same_bits(value, (array * 2 + 1) * (array - 3) + abs(array) * (array + 5))


def test_shared_work_is_done_once():
    x = mst.tensor(small_numbers((4, 4)), device="gpu")
    with mst.graph_mode():
        product = x @ x
        results = product + 1, product * 2
        doubling = x
        for _ in range(40):  # As a tree this would have 2**40 leaves.
            doubling = doubling + doubling
    with counting() as growth:
        mst.evaluate(*results)
        assert_same_bits(doubling.evaluate(), x.numpy() * 2.0**40)
    assert growth.gpu_dispatches == 4


def test_pipelines_do_not_depend_on_scalars_or_sizes():
    def run(size, scale, shift):
        x = mst.tensor(np.ones(size, "f"), device="gpu")
        with mst.graph_mode():
            result = x * scale + shift
        assert result.evaluate().tolist() == [scale + shift] * size
        return len(x.device.pipelines)

    assert run(5, 2.0, 2.0) == run(1000, 3.0, 0.0) == run(1, 4.0, 1.0)


def test_a_chain_of_5000_ops(device):
    x = mst.tensor([0, 1], "int32", device=device)
    with mst.graph_mode():
        for _ in range(5000):
            x = x + 1
    assert x.evaluate().tolist() == [5000, 5001]


def test_more_inputs_than_a_kernel_can_bind(device):
    with mst.graph_mode():
        total = sum(mst.tensor([each], "int32", device=device) for each in range(150))
    assert total.evaluate().item() == sum(range(150))


def test_inputs_may_change_or_be_freed_after_capture(device):
    a, b = mst.tensor([1.0, 2.0], device=device), mst.tensor([10.0, 20.0], device=device)
    with mst.graph_mode():
        total = a.reshape(2, 1) + b
    a.set_data([0.0, 0.0])
    b.free()
    mst.tensor([7.0, 7.0], device=device)  # It would get b's memory, if that were free.
    assert total.evaluate().tolist() == [[11, 21], [12, 22]]


def test_the_mode_is_per_thread_and_ends_with_its_block(device):
    x = mst.tensor([1.0], device=device)
    with pytest.raises(KeyError), mst.graph_mode(), ThreadPoolExecutor(1) as other:  # noqa: PT012
        with mst.graph_mode():
            pass
        assert not (x + 1).is_concrete
        assert other.submit(lambda: (x + 1).is_concrete).result()
        raise KeyError
    assert (x + 1).is_concrete


@pytest.mark.parametrize("steps", [3, 60])
def test_subnormal_numbers_pass_through_short_and_long_runs(steps, device):
    array = np.array([1e-40, 1.0, -3e-39, 1e-30, 0.0], np.float32)
    x = mst.tensor(array, device=device)
    with mst.graph_mode():
        for _ in range(steps):
            x, array = x * 0.5 + x, array * 0.5 + array
    assert_same_bits(x.evaluate(), array)


def test_blocks_may_end_in_any_order():
    def inside():
        with mst.graph_mode():
            yield

    x, first, second = mst.tensor(1.0, device="cpu"), inside(), inside()
    next(first), next(second), next(first, None)
    assert not (x + 1).is_concrete
    next(second, None)
    assert (x + 1).is_concrete


def test_a_deferred_print_that_fails_takes_no_other_with_it(device, capsys):
    x = mst.tensor([5], device=device)
    with mst.graph_mode():
        mst.print(mst.take(x, [7]))
        mst.print(doubled := x * 2)
    with pytest.raises(IndexError):
        doubled.evaluate()
    assert "[10]" in capsys.readouterr().out
