"""The rule for writes, against NumPy and torch."""

import operator
import os
import random
import threading
import tracemalloc

import numpy as np
import pytest
from support import run_python

import mstensor as mst

IN_PLACE = operator.iadd, operator.isub, operator.imul


def random_key(rng, shape):
    def item(dim):
        if dim and rng.random() < 0.3:
            return rng.randrange(-dim, dim)
        return slice(rng.choice([None, None, 1, -2]), rng.choice([None, None, None, -1]), rng.choice([1, 1, 2, -1]))

    key = [item(dim) for dim in shape[: rng.randint(0, len(shape))]]
    if len(shape) < 4 and rng.random() < 0.2:
        key.insert(rng.randint(0, len(key)), None)
    return (*key, ...)


class Model:
    """Each name is a flat array and the positions that it shows, which makes every reshape a view."""

    def __init__(self, shapes):
        self.memory = [[np.arange(np.prod(each), dtype="f")] for each in shapes]
        self.names = [
            {"memory": memory, "at": np.arange(memory[0].size).reshape(shape), "follows": at, "is_slice": False}
            for at, (memory, shape) in enumerate(zip(self.memory, shapes, strict=True))
        ]

    def value(self, at):
        name = self.names[at]
        return name["memory"][0][name["at"]]

    def view(self, at, positions, is_reshape=False):
        name = self.names[at]
        follows = name["follows"] if is_reshape else len(self.names)
        self.names.append(name | {"at": positions, "follows": follows, "is_slice": name["is_slice"] or not is_reshape})

    def write(self, at, key, values):
        name = self.names[at]
        name["memory"][0][name["at"][key]] = values

    def set_data(self, at, values):
        name = self.names[at]
        if not name["is_slice"]:
            memory = [name["memory"][0].copy()]
            for each in self.names:
                if each["follows"] == name["follows"]:
                    each["memory"] = memory
        self.write(at, ..., values)

    def step(self, rng, kinds):
        """Change the model, and give the same step for a list of tensors."""
        live = [at for at, each in enumerate(self.names) if each["follows"] is not None]
        at, kind = rng.choice(live), rng.choice(kinds)
        positions = self.names[at]["at"]
        key = random_key(rng, positions.shape)
        shape = positions[key].shape if kind in ("assign", "update a part") else positions.shape
        other = rng.choice([each for each in live if self.names[each]["at"].shape == shape] or [None])
        number = float(rng.randint(-2, 2))
        values = number if other is None else self.value(other)
        change = rng.choice(IN_PLACE[: 3 if other is None else 2])

        def operand(names):
            return number if other is None else names[other]

        if kind == "slice":
            self.view(at, positions[key])
            return lambda names: names.append(names[at][key])
        if kind == "transpose":
            order = rng.sample(range(positions.ndim), positions.ndim)
            self.view(at, positions.transpose(order))
            return lambda names: names.append(names[at].transpose(order))
        if kind == "reshape":
            dims = rng.choice([(positions.size,), *([(2, positions.size // 2)] * (1 - positions.size % 2))])
            self.view(at, positions.reshape(dims), is_reshape=True)
            return lambda names: names.append(names[at].reshape(dims))
        if kind == "assign":
            self.write(at, key, values)
            return lambda names: operator.setitem(names[at], key, operand(names))
        if kind == "assign by indices" and positions.ndim and positions.size:
            rows = rng.sample(range(len(positions)), rng.randint(1, len(positions)))
            self.write(at, rows, number)
            return lambda names: operator.setitem(names[at], rows, number)
        if kind == "update a part":
            self.write(at, key, change(np.array(self.value(at)[key]), values))
            return lambda names: operator.setitem(names[at], key, change(names[at][key], operand(names)))
        if kind == "set_data":
            self.set_data(at, values)
            return lambda names: names[at].set_data(np.full(shape, number, "f") if other is None else names[other])
        followers = [each for each in self.names if each["follows"] == at]
        if kind == "free" and 0 < len(followers) < len(live) - 3:
            for each in followers:
                each["follows"] = None
            return lambda names: names[at].free()
        self.write(at, ..., change(np.array(self.value(at)), values))
        return lambda names: change(names[at], operand(names))


VIEWS = ["slice", "slice", "transpose", "reshape"]
WRITES = ["assign", "update", "update a part", "assign by indices"]
SHAPES = (3, 4), (4, 3), (2, 3, 2)


def start(device):
    model = Model(SHAPES)
    return model, [mst.tensor(model.value(at), device=device) for at in range(len(SHAPES))]


def assert_agree(model, names):
    for at, (name, tensor) in enumerate(zip(model.names, names, strict=True)):
        if name["follows"] is None:
            with pytest.raises(mst.MSTensorError, match="freed"):
                tensor.numpy()
        else:
            np.testing.assert_array_equal(tensor.evaluate().numpy(), model.value(at), strict=True)


def seeds(device, count):
    return range(count if device == "cpu" else count // 8)


@pytest.mark.parametrize("lazy", [False, True], ids=["eager", "graph"])
def test_every_name_has_numpys_value(lazy, device):
    for seed in seeds(device, 16 if lazy else 48):
        rng, (model, names) = random.Random(seed), start(device)
        for _ in range(20):
            step = model.step(rng, [*VIEWS, *WRITES, "free", *["set_data"] * (not lazy)])
            (mst.graph_mode()(step) if lazy else step)(names)
            copies = [
                (each.copy(), model.value(at)) for at, each in enumerate(names[:1]) if model.names[at]["follows"] == 0
            ]
            if rng.random() < 0.2:
                model.step(rng, WRITES)(names)
                for copy, expected in copies:
                    np.testing.assert_array_equal(copy.evaluate().numpy(), expected)
            del copies
        assert_agree(model, names)


@pytest.mark.parametrize("passes", [True, False], ids=["arguments", "captured"])
def test_a_compiled_function_does_what_the_plain_one_does(passes, device):
    for seed in seeds(device, 24):
        check_compiled(seed, passes, device)


def check_compiled(seed, passes, device):
    rng, (model, names) = random.Random(seed), start(device)
    for _ in range(seed % 4):
        model.step(rng, VIEWS)(names)
    state, count = rng.getstate(), len(names)

    def advance_model():
        rng.setstate(state)
        return [model.step(rng, [*VIEWS, *WRITES, "set_data"]) for _ in range(10)]

    steps = advance_model()

    @mst.compile
    def function(given):
        own = list(given or names)
        for step in steps:
            step(own)
        return own

    for turn in range(3):
        if turn:
            advance_model()
        assert_agree(model, function(names if passes else ()))
        del model.names[count:]
        assert_agree(model, names)


@pytest.mark.parametrize("compiles", [False, True], ids=["eager", "compiled"])
def test_gradients_through_writes_are_torchs(compiles, device):
    import torch

    def program(xp, x, y):
        out = x * 1
        rows = out.T[1:]
        rows *= 3
        out[0, 1:3] = y[:2] * out[1, :2].sum()
        flat = out.reshape(12)
        flat[5::3] += y * y
        before = xp.sin(out * 1)
        for at in range(3):
            out[at, 0] = xp.tanh(out[at - 1, 1] * y[at])
        out[[2, 0], 3] = y[1:]
        return (out * before).sum() + (rows * rows).sum()

    arrays = np.linspace(-1, 1, 12).reshape(3, 4), np.float64([0.3, -0.7, 1.1])
    theirs = [torch.tensor(each, requires_grad=True) for each in arrays]
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda each: each):
        program(torch, *theirs).backward()
    gradient = mst.grad(lambda x, y: program(mst, x, y), (0, 1))
    ours = (mst.compile(gradient) if compiles else gradient)(
        *(mst.tensor(each, "float32", device=device) for each in arrays)
    )
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.grad.numpy(), rtol=1e-4, atol=1e-5)


def test_loops_over_parameters_and_rows_write(device):
    params, x = [mst.ones(2, device=device), mst.zeros((), device=device)], mst.zeros((2, 2), device=device)
    for each in params:
        each -= 0.5  # noqa: PLW2901
    for row in x:
        row[0] = 1
    x[0][1] = 2
    element = x[1, 1]
    x[1].fill(5)
    assert ([each.tolist() for each in params], x.tolist(), element.item()) == ([[0.5, 0.5], -0.5], [[1, 2], [5, 5]], 0)


@pytest.mark.parametrize(("other", "error"), [(0.5, TypeError), (np.ones((2, 2), "int64"), ValueError)])
def test_an_operator_that_would_change_the_shape_or_kind_is_refused(other, error, device):
    x = mst.tensor([1, 2], device=device)
    with pytest.raises(error, match=r"x = x \+ y"):
        x += other
    assert x.tolist() == [1, 2]


def test_an_update_needs_no_second_copy():
    p, g = (mst.ones(1 << 20, device="cpu") + 0 for _ in range(2))
    address = p._host().ctypes.data
    step = mst.compile(lambda: operator.isub(p, 0.25 * g) is None)
    p -= g
    step()
    step()
    p[5:9] *= 2
    assert (p._host().ctypes.data, p[4:6].tolist()) == (address, [-0.5, -1])


def test_exports_keep_their_value_through_a_write(device):
    x = mst.zeros((2, 2), device=device)
    exports = np.asarray(x), np.from_dlpack(x[1]), x.numpy()
    x += 1
    x[1][0] = 5
    assert (x.tolist(), [each.any() for each in exports]) == ([[1, 1], [5, 1]], [False] * 3)


@pytest.mark.parametrize("compiles", [False, True], ids=["eager", "compiled"])
def test_no_reader_sees_half_a_write(compiles, device):
    x, done, torn = mst.zeros((2, 150_000), device=device), threading.Event(), []
    row = x[1]

    def add():
        x[...] += 1

    def read():
        while not done.is_set():
            torn.extend(each for each in (x.numpy(), (row + 0).numpy(), x.T.copy().numpy()) if np.ptp(each))

    reader, step = threading.Thread(target=read), mst.compile(add) if compiles else add
    reader.start()
    try:
        for _ in range(60):
            step()
    finally:
        done.set()
        reader.join()
    assert (torn, row[-1].item()) == ([], 60)


@pytest.mark.parametrize("key", [int, lambda at: [at], None], ids=["writes", "writes by indices", "reads"])
def test_the_gradient_of_a_loop_over_rows_takes_linear_memory(key):
    def loss(x):
        if key is None:
            return sum((row * row).sum() for row in x)
        out = mst.zeros(x.shape, device="cpu")
        for at in range(len(x)):
            out[key(at)] = x[at] * x[at]
        return out.sum()

    # Planning takes up to 60 KB for each row, whatever its width. These rows are wide, so that their copies show.
    x = mst.ones((100, 16384), device="cpu")
    mst.grad(loss)(x[:3])  # What the first call imports does not count.
    tracemalloc.start()
    try:
        gradient = mst.grad(loss)(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (gradient.numpy() == 2).all()
    assert peak < 10 * x.nbytes  # A copy for each row would make it 100.


def test_scikit_learn_writes_to_tensors_as_to_arrays():
    source = """
import numpy as np, mstensor as mst
from sklearn import config_context
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

points = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0, 0], [6, 9]], 30, 0)
options = {"n_components": 2, "init_params": "random_from_data", "random_state": 0}
x = mst.tensor(points, device="cpu")
with config_context(array_api_dispatch=True):
    means = GaussianMixture(**options).fit(x).means_
    StandardScaler(copy=False).fit_transform(x)
print(np.allclose(means.numpy(), GaussianMixture(**options).fit(points).means_))
print(np.allclose(x.numpy(), StandardScaler().fit_transform(points)))
"""
    assert run_python(source, env={**os.environ, "SCIPY_ARRAY_API": "1"}).split() == ["True", "True"]
