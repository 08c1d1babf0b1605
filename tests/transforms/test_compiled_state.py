"""A compiled function does what the plain one does, whatever has changed since its trace."""

import array
import contextvars
import cProfile
import functools
import gc
import io
import math
import os
import random
import sys
import threading
import time
import weakref
from collections import UserDict, deque, namedtuple
from dataclasses import dataclass, replace
from types import MappingProxyType, ModuleType, SimpleNamespace

import numpy as np
import pytest

import mstensor as mst

SCALE = 2.0
Betas = namedtuple("Betas", "first second")


def counted(function):
    runs = []
    return mst.compile(lambda *args, **kwargs: runs.append(1) or function(*args, **kwargs)), runs


def one(device="cpu"):
    return mst.ones((), device=device)


class Plain:
    shared = 2.0

    def __init__(self, value=2.0):
        self.value = value

    @property
    def doubled(self):
        return 2 * self.value

    def __getitem__(self, key):
        return self.value


class Slotted:
    __slots__ = ("value",)


@dataclass(frozen=True)
class Config:
    value: float


def places():
    """Each gives a reader, and a writer of what it reads."""

    def attribute(holder, name="value", read=lambda each: each.value):
        return lambda: read(holder), lambda value: setattr(holder, name, value)

    def item(holder, key):
        return lambda: float(holder[key]), lambda value: holder.__setitem__(key, value)

    def closure():
        value = None

        def write(new):
            nonlocal value
            value = new

        return lambda: value, write

    def hidden():
        read, write = closure()
        keeper = functools.cache(lambda: read)
        keeper()
        del keeper.__wrapped__
        return lambda: keeper()(), write

    def wrapped(make, read):
        box = Plain()
        return lambda: read(box.value), lambda value: setattr(box, "value", make(value))

    def default(value=None):
        return value

    def weakly(make, read):
        target = Plain()
        reference = make(target)
        return lambda: read(reference), lambda value: setattr(target, "value", value)

    def seen_through(view):
        table = {}
        shown = view(table)
        return lambda: max(dict(shown).values()), lambda value: table.update(key=value)

    def imported():
        from an_outside_module import value

        return value

    module = sys.modules["an_outside_module"] = ModuleType("an_outside_module")
    objects = np.array([Plain()])
    variable, kind = contextvars.ContextVar("variable"), type("Kind", (Plain,), {})
    instance = kind()
    return {
        "a global": (lambda: SCALE, lambda value: globals().update(SCALE=value)),
        "a closure's variable": closure(),
        "one behind a C object": hidden(),
        "an attribute": attribute(Plain()),
        "a slot": attribute(Slotted()),
        "a namespace": attribute(SimpleNamespace()),
        "a thread's own": attribute(threading.local()),
        "a property": attribute(Plain(), read=lambda each: each.doubled / 2),
        "an operator": attribute(Plain(), read=lambda each: each[0]),
        "a computed name": attribute(Plain(), read=lambda each: getattr(each, "".join(["val", "ue"]))),
        "a class's attribute": (lambda: instance.shared, lambda value: setattr(kind, "shared", value)),
        "one that hides its class's": attribute(Plain(), "shared", lambda each: each.shared),
        "a list": item([0, 0], 1),
        "a long list": item([0.0] * 500, 321),
        "a dict": item({}, "key"),
        "a UserDict": item(UserDict(), "key"),
        "a deque": item(deque([0]), 0),
        "a NumPy array": item(np.zeros((4, 3)).T, (1, 2)),
        "an array": item(array.array("f", [0]), 0),
        "a default": (default, lambda value: setattr(default, "__defaults__", (value,))),
        "a context variable": (lambda: variable.get(), variable.set),
        "the environment": (lambda: float(os.getenv("SCALE")), lambda value: os.environ.update(SCALE=str(value))),
        "a named tuple": wrapped(lambda value: Betas(0, value), lambda each: each.second),
        "a dataclass": wrapped(Config, lambda each: each.value),
        "another object": wrapped(Plain, lambda each: each.value),
        "another function": wrapped(lambda value: lambda: value, lambda each: each()),
        "a partial": wrapped(lambda value: functools.partial(abs, value), lambda each: each()),
        "another tensor": wrapped(lambda value: mst.tensor(value, device="cpu"), lambda each: each),
        "another slice": wrapped(lambda value: mst.arange(20.0, device="cpu")[int(value), ...], lambda each: each),
        "a length": wrapped(lambda value: mst.zeros(int(value), device="cpu"), len),
        "an import": (imported, lambda value: setattr(module, "value", value)),
        "a weak reference": weakly(weakref.ref, lambda each: each().value),
        "a weak proxy": weakly(weakref.proxy, lambda each: each.value),
        "a dict's items": seen_through(dict.items),
        "a read-only dict": seen_through(MappingProxyType),
        "an array of objects": (lambda: objects[0].value, lambda value: setattr(objects[0], "value", value)),
        "a set": wrapped(lambda value: {value}, max),
    }


@pytest.mark.parametrize("name", places())
def test_a_change_outside_is_noticed(name, monkeypatch):
    monkeypatch.setenv("SCALE", "0")
    read, write = places()[name]
    f, runs = counted(lambda x: x * read())
    for value in 2.0, 5.0, 7.0, 2.0, 9.0:
        if not (value == 2 and name == "one that hides its class's" and not runs):
            write(value)
        assert f(one()).item() == value
        traces = len(runs)
        assert (f(one()).item(), len(runs)) == (value, traces)


def test_numbers_that_change_at_every_call_need_no_trace(device):
    settings = SimpleNamespace(rate=0.0, betas=(0.9, 0.0), config=Config(0.0))

    def plain(x, step):
        x = x + mst.arange(step, step + 2, device=device) * np.cos(step)
        warm = min(1.0, step / 100) / math.sqrt(1 - settings.betas[0] ** step)
        return (
            x * settings.rate * warm + settings.betas[1] - x**settings.config.value + mst.full((), step, device=device)
        )

    (f, runs), x = counted(plain), mst.tensor([1.0, 2.0], device=device)
    for step in range(1, 30):
        settings.rate, settings.betas, settings.config = (
            1 / step,
            (0.9, step / 7),
            replace(settings.config, value=step / 9),
        )
        np.testing.assert_allclose(f(x, step).numpy(), plain(x, step).numpy(), rtol=1e-5)
    assert len(runs) <= 3


def test_what_python_learns_of_a_changing_number_still_counts():
    def plain(x, n):
        y = mst.sum(x, axis=n % 2) if n > 2 else x[:n]
        return y * (1 if type(n) is int else 100), n + 1, f"{n}"

    def without_type(x, n):
        return mst.roll(x, n, axis=1).reshape(n if n in (1, 2, 3) else 6, -1) + list(range(9))[n]

    x = mst.arange(6.0, device="cpu").reshape(2, 3)
    f, g = mst.compile(plain), mst.compile(without_type)
    for n in 1, 2, 3, 4, 5, 1, 6:
        (found, *others), (expected, *rest) = f(x, n), plain(x, n)
        assert (found.tolist(), others, type(others[0])) == (expected.tolist(), rest, int)
        assert g(x, n).tolist() == without_type(x, n).tolist()
    divide = mst.compile(lambda x, n: x * (1 / n))
    assert [divide(one(), n).item() for n in (1, 2)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        divide(one(), 0)


def test_a_cache_is_written_in_place_at_a_moving_position(device):
    cache, expected = mst.zeros((2, 8, 3), device=device), np.zeros((2, 8, 3), "f")

    def push(k, t):
        cache[:, t] = k
        return cache[:, t - 1 : t + 1].sum()

    f, runs = counted(push)
    for t in range(1, 8):
        expected[:, t] = t
        assert f(mst.full(3, float(t), device=device), t).item() == expected[:, t - 1 : t + 1].sum()
    assert (cache.tolist(), len(runs)) == (expected.tolist(), 2)
    with pytest.raises(IndexError):
        f(mst.ones(3, device=device), 8)


@pytest.mark.parametrize("kind", [type, dataclass], ids=["object", "dataclass"])
def test_its_assignments_happen_at_every_call(kind, device):
    class Average:
        total: mst.Tensor
        count: int

        def add(self, x):
            self.count += 1
            self.total = self.total + x
            self.last = x
            return self.total / self.count

    average = object.__new__(dataclass(Average) if kind is dataclass else Average)
    average.total, average.count = mst.zeros((), device=device), 0
    add, runs = counted(Average.add)
    for count in range(1, 9):
        x = mst.tensor(float(count), device=device)
        assert add(average, x).item() == (count + 1) / 2
        assert (type(average.count), average.count, average.last is x) == (int, count, True)
    assert len(runs) <= 3


def test_containers_among_the_arguments_are_changed():
    def step(state, log):
        state["weights"][0] = state["weights"][0] + 1
        state["a"], state["b"] = state["b"], state["a"]
        log.append(state["a"] * 2)

    a, b = one(), one() * 5
    f, state, log = mst.compile(step), {"weights": [one()], "a": a, "b": b}, []
    for _ in range(3):
        f(state, log)
    assert (state["weights"][0].item(), state["a"] is b, [each.item() for each in log]) == (4, True, [10, 2, 10])
    numbers = np.zeros(2, "f")
    mst.compile(lambda x: x.__iadd__(1))(numbers)
    assert numbers.tolist() == [1, 1]


def test_a_growing_list_and_objects_made_inside_work_as_in_plain_python():
    model = SimpleNamespace(layer=None, past=[])
    rng = np.random.default_rng(0)

    def step(x):
        if model.layer is None:
            model.layer = Plain(mst.tensor(rng.random(), device="cpu") * 0 + 2)
        model.past.append(x * model.layer.value)
        return mst.stack(model.past).sum()

    f = mst.compile(step)
    assert [f(one()).item() for _ in range(3)] == [2, 4, 6]


def test_a_step_that_raises_leaves_its_state_whole(device):
    state = SimpleNamespace(weights=mst.zeros(3, device=device), log=mst.zeros((4, 3), device=device), step=0)

    @mst.compile
    def step(at):
        state.weights += 1
        state.log[state.step] = state.weights
        state.step += 1
        state.weights -= mst.take(state.log, at, axis=0)[0] / 2

    for at in 0, 9, 0, 9, 0:
        before = state.weights.tolist(), state.log.tolist(), state.step
        if at:
            with pytest.raises(IndexError):
                step(mst.tensor([at], device=device))
        else:
            step(mst.tensor([at], device=device))
        assert (before == (state.weights.tolist(), state.log.tolist(), state.step)) == bool(at)
    assert (state.weights.tolist(), state.step) == ([1.5] * 3, 3)


def test_arguments_that_share_elements_with_written_ones(device):
    def plain(a, b):
        a += 1
        return b * 2 + w

    w, v = mst.zeros(2, device=device), mst.zeros((2, 2), device=device)
    f = mst.compile(plain)
    calls = (v[0], v[1]), (v[0], v[0]), (w, v[1]), (w, w), (v[1], v.T[0]), (v[1], w)
    assert [f(*each).tolist() for each in calls] == [[0, 0], [4, 4], [1, 1], [6, 6], [6, 4], [6, 6]]


def test_work_on_constants_is_done_again_after_a_write(device):
    w = mst.ones(2, device=device)
    shared = mst.share(mst.ones(2, device="cpu")) if device == "cpu" else w * 1
    f, x = mst.compile(lambda x: x * mst.sum(w * 2 + shared)), one(device)
    assert f(x).item() == 6
    w[0] = 2
    assert f(x).item() == 8
    shared += 1
    assert f(x).item() == 10
    if device == "cpu":
        exported = np.asarray(w)
        for value in 3, 4:
            exported[1] = value
            assert f(x).item() == 8 + 2 * value


def test_equal_sets_of_other_types_are_other_arguments():
    f, x = mst.compile(lambda x, options: x * max(options)), mst.tensor([1], "int32", device="cpu")
    assert [f(x, frozenset({each})).dtype for each in (1.0, 1)] == [mst.float32, mst.int32]


@pytest.mark.parametrize(
    ("named", "read"),
    [
        ("the time", lambda: time.time()),
        ("a random generator", lambda: random.random()),
        ("a random generator", np.random.default_rng(0).random),
        ("random values without a seed", lambda: np.random.default_rng().random()),
        ("an iterator", functools.partial(next, iter(range(9)))),
        ("a stream", functools.partial(lambda stream: stream.read(1)[0], io.BytesIO(b"abc"))),
        ("the work of another thread", lambda: threading.Thread().start() or 1),
        ("a file", lambda: len(open(__file__, "rb").read())),  # noqa: PTH123, SIM115
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_what_no_guard_can_follow_is_refused(named, read):
    with pytest.raises(ValueError, match=f"reads {named}.*pass it as an argument"):
        mst.compile(lambda x: x * read())(one())


def test_counting_the_traces_causes_none():
    runs, counts = 0, {"runs": 0}

    @mst.compile
    def f(x):
        nonlocal runs
        runs += 1
        counts["runs"] += 1
        return x + 1

    for _ in range(3):
        f(one())
    assert (runs, counts["runs"]) == (1, 1)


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


def test_a_caught_error_counts_for_that_number_alone():
    def plain(x, k):
        try:
            return x * math.log(k) / (1 / (k - 4))
        except (ValueError, ZeroDivisionError):
            return x * 0

    f = mst.compile(plain)
    for k in 1.0, 2.0, -1.0, 3.0, 4.0, 5.0, -2.0:
        assert f(one(), k).item() == pytest.approx(plain(one(), k).item())


def test_a_container_that_is_reached_twice_is_one():
    model = Plain({"w": one()})

    def step(p, q):
        p["w"] = p["w"] + 1
        return q["w"] * 100 + model.value["w"]

    f, other = mst.compile(step), {"w": one()}
    calls = [(other, {"w": one()}), (other, other), *[(model.value, other)] * 3, (other, model.value)]
    assert [f(*each).item() for each in calls] == [101, 301, 302, 303, 304, 404]


def test_counts_logs_views_and_labels_are_kept_as_in_plain_python():
    meter = SimpleNamespace(count=0, losses=[], whole=None, part=None, weight=one())

    @mst.compile
    def record(x):
        meter.count += 1
        meter.losses.append(x * 2)

    @mst.compile
    def keep(x):
        meter.whole = mst.stack([x, x]) * meter.weight
        meter.part = meter.whole[:1]
        meter.weight.requires_grad = False

    for value in 1.0, 2.0, 3.0, 4.0:
        meter.weight.requires_grad = True
        record(one() * value)
        keep(one() * value)
        meter.whole += 1
        assert (meter.part.tolist(), meter.weight.requires_grad) == ([value + 1], False)
    assert (meter.count, [each.item() for each in meter.losses]) == (4, [2, 4, 6, 8])


def test_a_cached_constant_that_a_trace_made_serves_everyone():
    table = functools.cache(lambda n: mst.arange(float(n), device="cpu") * 2)
    f = mst.compile(lambda x: x * table(2))
    assert [f(one()).tolist(), table(2).tolist(), f(mst.ones(2, device="cpu")).tolist()] == [[0, 2]] * 3
