"""A compiled function does what the plain one does, whatever has changed since its trace."""

import array
import builtins
import contextvars
import decimal
import functools
import io
import logging
import math
import os
import queue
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
from transforms.counting import Plain, counted, one

import mstensor as mst

SCALE = 2.0
Betas = namedtuple("Betas", "first second")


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
        "a dict's key": weakly(lambda each: {(0, each): 1}, lambda each: next(iter(each))[1].value),
        "a frozen set's member": weakly(lambda each: frozenset({each}), lambda each: next(iter(each)).value),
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


@pytest.mark.parametrize(
    ("kind", "method"), [(io.StringIO, "getvalue"), (queue.SimpleQueue, "qsize"), (threading.Lock, "locked")]
)
def test_looking_at_state_that_c_keeps_is_refused(kind, method):
    source = kind()
    with pytest.raises(ValueError, match="reads a stream, a queue or a lock"):
        mst.compile(lambda x: x * bool(getattr(source, method)()))(one())


def test_a_name_added_to_the_builtins_is_followed(monkeypatch):
    f = mst.compile(lambda x: x * ADDED)  # noqa: F821
    for value in 2.0, 3.0, 4.0:
        monkeypatch.setattr(builtins, "ADDED", value, raising=False)
        assert f(one()).item() == value


def test_equal_keys_of_another_type_are_noticed():
    box = Plain()
    f = mst.compile(lambda x: x.astype(mst.int32) * next(iter(box.value)))
    for key, dtype in (1, mst.int32), (1.0, mst.float32):
        box.value = {key: None}
        assert f(one()).dtype == dtype


def test_a_changing_number_may_become_nan():
    f = mst.compile(lambda x, k: x * float(k))
    values = [1.0, 2.0, math.nan, math.nan, 3.0]
    np.testing.assert_array_equal([f(one(), k).item() for k in values], values)


def test_a_changing_number_must_fit_the_tensor_that_it_fills():
    f = mst.compile(lambda k: mst.full((), k, device="cpu"))
    assert [f(k).item() for k in (1.0, 2.0, math.inf)] == [1, 2, math.inf]
    with pytest.raises(ValueError, match="float32"):
        f(1e39)


def test_a_caught_error_counts_for_that_number_alone():
    def plain(x, k):
        try:
            return x * math.log(k) / (1 / (k - 4))
        except (ValueError, ZeroDivisionError):
            return x * 0

    f = mst.compile(plain)
    for k in 1.0, 2.0, -1.0, 3.0, 4.0, 5.0, -2.0:
        assert f(one(), k).item() == pytest.approx(plain(one(), k).item())


def test_a_cached_constant_that_a_trace_made_serves_everyone():
    table = functools.cache(lambda n: mst.arange(float(n), device="cpu") * 2)
    f = mst.compile(lambda x: x * table(2))
    assert [f(one()).tolist(), table(2).tolist(), f(mst.ones(2, device="cpu")).tolist()] == [[0, 2]] * 3


@pytest.mark.parametrize("size", [None, 2])
def test_a_cleared_or_changed_cache_is_noticed(size):
    source = Plain()
    load = functools.lru_cache(size)(lambda _: Plain(source.value))
    f, runs = counted(lambda x: x * load(0).value + load(1).value)
    load(0), load(1)
    assert [f(one()).item(), f(one()).item(), len(runs)] == [4, 4, 1]
    source.value = 5.0
    assert f(one()).item() == 4
    load.cache_clear()
    load(0), load(1)
    assert f(one()).item() == 10
    load(1).value = 1.0
    assert f(one()).item() == 6
    load.cache_clear()
    assert [f(one()).item() for _ in range(3)] == [10] * 3


@pytest.mark.parametrize("wrap", [lambda logger: logger, logging.LoggerAdapter])
def test_a_loggers_level_is_noticed(wrap):
    parent = logging.getLogger("levels")
    f = mst.compile(lambda x: x * wrap(logging.getLogger("levels.inner")).isEnabledFor(logging.INFO))
    for level in logging.INFO, logging.INFO, logging.ERROR, logging.DEBUG:
        parent.setLevel(level)
        assert f(one()).item() == (level != logging.ERROR)


def test_a_namespace_that_is_compared_whole_is_noticed():
    settings, usual = SimpleNamespace(mode="a"), SimpleNamespace(mode="a")
    f = mst.compile(lambda x: x * (settings == usual))
    for settings.mode in "aaba":
        assert f(one()).item() == (settings.mode == "a")


def test_an_object_that_hides_its_dict_can_be_reached():
    class Closed:
        scale = 3
        __dict__ = property()

    closed = Closed()
    assert mst.compile(lambda x: x * closed.scale)(one()).item() == 3


def test_decimals_precision_is_noticed():
    f = mst.compile(lambda x: x * float(decimal.Decimal(1) / 3))
    for digits, third in (1, 0.3), (2, 0.33), (1, 0.3):
        with decimal.localcontext(prec=digits):
            assert f(one()).item() == np.float32(third)


def test_a_tensors_name_counts_only_for_code_that_asks_for_it():
    w = mst.tensor(1.0, name="w", device="cpu")
    f, (g, runs) = mst.compile(lambda x: x * len(x.name) + w * len(w.name)), counted(lambda x: x + w)
    for own, other in ("a", "b"), ("aa", "b"), ("aa", "bbb"), ("", "b"):
        x, w.name = mst.tensor(10.0, name=own, device="cpu"), other
        assert (f(x).item(), g(x).item()) == (10 * len(own) + len(other), 11)
    assert len(runs) == 1


def test_a_training_step_serves_batches_of_any_name():
    w = one()
    optimizer = mst.optim.Adam({"w": w})
    step, runs = counted(lambda x: optimizer.step({"w": w * x}))
    for batch in range(6):
        step(mst.tensor(1.0, name=f"batch {batch}", device="cpu"))
    assert len(runs) <= 2
