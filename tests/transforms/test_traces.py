"""How many traces a compiled function keeps, and for how long."""

import cProfile
import gc
import weakref

from transforms.counting import Plain, counted, one

import mstensor as mst


def test_the_least_recently_used_trace_is_dropped():
    f, runs = counted(lambda x: x)
    for length in range(2, 80):
        f(mst.zeros(1, device="cpu"))
        f(mst.zeros(length, device="cpu"))
    assert len(runs) == 79
    f(mst.zeros(79, device="cpu"))
    f(mst.zeros(2, device="cpu"))
    assert len(runs) == 80


def test_dropping_a_function_or_its_object_frees_the_tensors_at_once():
    class Layer:
        def __init__(self):
            self.weight, self.child = mst.ones(4, device="cpu"), Plain()

        @mst.compile
        def __call__(self, x):
            return x * self.weight * self.child.value

    def use(weight):
        mst.compile(lambda x: x + weight)(one())
        return weakref.ref(weight)

    gc.disable()
    try:
        layer = Layer()
        layer(one())
        references = use(mst.ones(4, device="cpu")), weakref.ref(layer.weight), weakref.ref(layer.weight._node)
        del layer
        assert [each() for each in references] == [None] * 3
    finally:
        gc.enable()


def test_a_profiler_keeps_running():
    with cProfile.Profile() as profile:
        mst.compile(lambda x: x + 1)(one())
        Plain()[0]
    assert any(getattr(each.code, "co_name", "") == "__getitem__" for each in profile.getstats())
