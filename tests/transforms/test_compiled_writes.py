"""What a compiled function writes, assigns and appends happens at every call."""

from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from transforms.counting import Plain, counted, one

import mstensor as mst


@pytest.mark.parametrize("integer", [int, np.int64])
def test_a_cache_is_written_in_place_at_a_moving_position(integer, device):
    cache, expected = mst.zeros((2, 8, 3), device=device), np.zeros((2, 8, 3), "f")

    def push(k, t):
        cache[:, t] = k
        return cache[:, t - 1 : t + 1].sum()

    f, runs = counted(push)
    for t in range(1, 8):
        expected[:, t] = t
        assert f(mst.full(3, float(t), device=device), integer(t)).item() == expected[:, t - 1 : t + 1].sum()
    assert (cache.tolist(), len(runs)) == (expected.tolist(), 2)
    with pytest.raises(IndexError):
        f(mst.ones(3, device=device), integer(8))


@pytest.mark.parametrize(("dtype", "number"), [("bool", 2), ("int8", 128), ("float16", 70_000)])
def test_a_changing_number_that_the_type_cannot_hold_is_refused(dtype, number):
    x = mst.zeros(1, dtype, device="cpu")
    f = mst.compile(lambda t: x.__setitem__(0, t))
    f(0), f(1), f(0)
    with pytest.raises(mst.MSTensorError, match=dtype):
        f(number)
    assert x.item() == 0


def test_a_changing_range_does_not_wrap():
    f = mst.compile(lambda t: mst.arange(t, t + 2, dtype="int8", device="cpu"))
    assert [f(t).tolist() for t in (0, 1, 126)] == [[0, 1], [1, 2], [126, 127]]
    with pytest.raises(ValueError, match="int8"):
        f(127)


def test_numpys_integers_are_inputs_too():
    x = mst.zeros(1, mst.int8, device="cpu")

    def use(t):
        x[0] = t
        return mst.tensor(t, device="cpu"), mst.full(2, t, device="cpu"), mst.arange(t, t + 2, device="cpu")

    f, runs = counted(use)
    for t in np.arange(5, dtype=np.int32):
        expected = [np.asarray(t), np.full(2, t), np.arange(int(t), int(t) + 2)]
        for ours, theirs in zip(f(t), expected, strict=True):
            np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)
    assert (x.item(), len(runs)) == (4, 2)
    with pytest.raises((OverflowError, ValueError), match="300"):
        f(np.int32(300))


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


def test_counting_the_traces_causes_none():
    runs, counts, shapes = 0, {"runs": 0}, []

    @mst.compile
    def f(x):
        nonlocal runs
        runs += 1
        counts["runs"] += 1
        shapes.append((x.shape, "traced"))
        return x + 1

    for _ in range(3):
        f(one())
    assert (runs, counts["runs"], shapes) == (1, 1, [((), "traced")])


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


def test_totals_and_logs_that_it_never_reads_are_kept_at_every_call():
    seen, power, steps, by_key, meter = 0, 1, [], {"a": 0}, SimpleNamespace(events=[])

    def step(x, at, key):
        nonlocal seen, power
        seen += len(x)
        power *= 2
        by_key[key] += 1
        steps.append({"step": at, "key": key})
        meter.events.append("step")
        return x + 1

    f, runs = counted(step)
    for at in 0, 0, 1, 2, 3, 3:
        f(mst.ones(2, device="cpu"), at, "a")
    assert (seen, power, by_key, meter.events) == (12, 64, {"a": 6}, ["step"] * 6)
    assert steps == [{"step": at, "key": "a"} for at in (0, 0, 1, 2, 3, 3)]
    assert len(runs) <= 3


def test_a_total_of_constant_steps_is_no_count_of_traces():
    rows, seconds, events = 0, 0, Counter(steps=0)

    @mst.compile
    def f(x):
        nonlocal rows, seconds
        rows += 32
        seconds += 1.0
        events["steps"] += 1
        return x + 1

    for _ in range(5):
        f(one())
    assert (rows, seconds, events) == (160, 5, {"steps": 5})
