"""A write reuses memory exactly when nothing else can see it."""

import copy
import os
import threading

import numpy as np
import pytest

import mstensor as mst
from mstensor._base.errors import FreedError
from mstensor._tensor.writes import refill

SIZES = [6, 300_000]  # The larger comes from the pool.


def address(tensor):
    return tensor._host().ctypes.data


def is_writable(tensor):
    return refill(tensor, lambda node: None)


def in_graph(x):
    with mst.graph_mode():
        return x + 0


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("make", [lambda x: x, lambda x: x + 1, lambda x: x.reshape(2, -1)])
def test_set_data_reuses_memory_that_nothing_else_holds(size, make):
    x = make(mst.zeros(size, device="cpu"))
    np.asarray(x).sum()  # An export that has ended.
    before = address(x)
    x.set_data(np.arange(size, dtype=np.float32))
    assert address(x) == before
    assert not x.is_zero
    np.testing.assert_array_equal(x.numpy().ravel(), np.arange(size))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    "hold",
    [
        np.asarray,
        np.from_dlpack,
        lambda x: np.asarray(x)[::2],
        lambda x: memoryview(np.asarray(x)),
        lambda x: x._host()[1:],
        lambda x: x.reshape(2, -1)._host(),
        lambda x: copy.copy(x.reshape(2, -1)),
        lambda x: mst.from_dlpack(x),
        lambda x: x.evaluate(),
        copy.copy,
        in_graph,
    ],
)
def test_an_earlier_reader_keeps_the_old_value(size, hold):
    x = mst.ones(size, device="cpu")
    held = hold(x)
    x.set_data(np.full(size, 2, np.float32))
    assert (np.asarray(held.evaluate() if isinstance(held, mst.Tensor) else held) == 1).all()
    assert (x.numpy() == 2).all()


def test_borrowed_memory_is_never_written():
    array = np.ones(4, np.float32)
    x = mst.from_dlpack(array)
    x.set_data([2.0] * 4)
    assert array.tolist() == [1] * 4


def test_a_tensor_may_be_set_from_itself():
    x = mst.tensor([1.0, 2.0, 3.0], device="cpu")
    x.set_data(np.asarray(x)[::-1])
    x.set_data(x)
    assert x.tolist() == [3, 2, 1]


def test_the_rule_knows_readers_on_every_device(device):
    x = mst.ones(4, device=device) + 1
    assert is_writable(x)
    for hold in in_graph, copy.copy, mst.Tensor._value, lambda x: x.reshape(2, 2)._value(), lambda x: x._value().data:
        held = hold(x)
        assert not is_writable(x)
        del held
        assert is_writable(x.reshape(2, 2))
    assert not is_writable(in_graph(x))
    export = x.buffer if device == "gpu" else np.asarray(x)
    assert not is_writable(x), export


def test_readers_wait_for_a_write_and_its_error_loses_nothing():
    x, seen = mst.zeros(2, device="cpu"), []
    reader = threading.Thread(target=lambda: seen.append((x.flatten() + 0).tolist()))

    def write(node):
        node.data[0] = 1
        reader.start()
        reader.join(0.05)
        node.data[1] = 1

    assert refill(x, write)
    reader.join()
    assert seen == [[1, 1]]
    with pytest.raises(ZeroDivisionError):
        refill(x, lambda node: 1 / 0)
    assert x.tolist() == [1, 1]


def test_code_that_interrupts_a_write_does_not_wait_for_it():
    x = mst.ones(2, device="cpu")
    assert refill(x, lambda node: x.free())
    assert repr(x) == "Tensor(<freed>)"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_waits_for_a_write():
    x, started = mst.zeros(1, device="cpu"), threading.Event()

    def write(node):
        started.set()
        threading.Event().wait(0.05)
        node.data[0] = 7

    writer = threading.Thread(target=refill, args=[x, write])
    writer.start()
    started.wait()
    if not (child := os.fork()):
        os._exit(int(x._node.data[0]) if x._node else 1)
    writer.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_no_reader_sees_half_a_write():
    x, done = mst.zeros(300_000, device="cpu"), threading.Event()

    def write():
        values = [np.full(x.size, value, np.float32) for value in range(3)]
        while not done.is_set():
            for each in values:
                x.set_data(each)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for _ in range(100):
            for array in x.numpy(), (x * 1).numpy():
                assert array.min() == array.max()
    finally:
        done.set()
        writer.join()


def test_a_view_stays_dead_when_its_owner_returns_to_its_size(device):
    owner = mst.ones(4, device=device)
    view = owner.reshape(2, 2)
    owner.set_shape(8)
    owner.set_shape(4)
    with pytest.raises(FreedError, match="resized"):
        view.numpy()
    later = owner.reshape(4, 1).reshape(2, 2)
    owner.set_shape((1, 4))
    assert later.tolist() == [[1, 1], [1, 1]]
    later.set_shape(2)
    assert later.flatten().tolist() == [1, 1]
