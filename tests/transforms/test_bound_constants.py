"""A trace binds the tensors that it only reads once, and hears of each change to them."""

import sys
import threading
import weakref

import numpy as np
import pytest
from transforms.counting import counted

import mstensor as mst
from mstensor._engine.programs import Program


def assign(w):
    w[0] = 5


def through_slice(w):
    part = w[1:]
    part *= 3


def through_reshape(w):
    w.reshape(2, 2)[1, 0] = 7


CHANGES = {
    "assignment": assign,
    "slice": through_slice,
    "reshape": through_reshape,
    "array": lambda w: w.set_data(np.arange(4, dtype="f4")),
    "tensor": lambda w: w.set_data(w * 2),
    "compiled": mst.compile(through_slice),
    "shape": lambda w: w.set_shape((2, 2)),
    "size": lambda w: w.set_shape((3,)),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_each_change_is_heard_by_every_function(change, device):
    w, x = mst.tensor([1.0, 2, 3, 4], device=device), mst.tensor(2.0, device=device)
    read, derived = mst.compile(lambda x: w * x), mst.compile(lambda x: x * mst.sum(w * w))
    for _ in range(2):
        np.testing.assert_array_equal(read(x).numpy(), w.numpy() * 2)
        assert derived(x).item() == 2 * np.sum(w.numpy() ** 2)
        change(w) if w.shape == (4,) else None
    w.free()
    with pytest.raises(mst.MSTensorError, match="freed"):
        read(x)


def test_constants_are_bound_once_for_each_value(monkeypatch):
    w, x, binds, bind = mst.ones(2, device="cpu"), mst.ones(2, device="cpu"), [], Program.bind
    f = mst.compile(lambda x: x * mst.exp(w))
    f(x)
    monkeypatch.setattr(Program, "bind", lambda *arguments: binds.append(1) or bind(*arguments))
    f(x)
    assert not binds
    w.set_data(np.zeros(2, "f4"))
    assert [f(x).tolist(), f(x).tolist(), len(binds)] == [[1, 1], [1, 1], 1]


def test_freezing_a_bound_tensor_needs_another_trace():
    w, x = mst.ones(2, device="cpu"), mst.ones(2, device="cpu")
    f, runs = counted(lambda x: x * w)
    f(x)
    w.requires_grad = False
    f(x)
    assert len(runs) == 2


def test_binding_keeps_no_memory_from_being_reused_or_freed():
    weights, x = [mst.ones(1000, device="cpu")], mst.ones(1000, device="cpu")
    f = mst.compile(lambda x: x * weights[0])
    f(x)
    address = weights[0]._node.data.ctypes.data
    weights[0][3] = 2
    assert (weights[0]._node.data.ctypes.data, f(x)[3].item()) == (address, 2)
    memory = weakref.ref(weights[0]._node.data)
    weights.clear()
    assert memory() is None


def test_a_call_never_lags_behind_a_read_on_its_thread():
    w, x, lags = mst.zeros(8, device="cpu"), mst.ones(8, device="cpu"), []
    f, done = mst.compile(lambda x: x * (w + w)), threading.Event()
    f(x)

    def read():
        while not done.is_set():
            seen, found = w.numpy()[0], f(x).numpy()
            lags.append(found[0] < 2 * seen or found.min() != found.max())

    readers, interval = [threading.Thread(target=read) for _ in range(2)], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        for each in readers:
            each.start()
        for step in range(1, 600):
            w.set_data(np.full(8, step, "f4")) if step % 2 else w.__iadd__(1)
            assert f(x).tolist() == [2 * step] * 8
    finally:
        done.set()
        sys.setswitchinterval(interval)
        for each in readers:
            each.join()
    assert lags
    assert not any(lags)
