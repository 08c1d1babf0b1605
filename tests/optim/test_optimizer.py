"""Frozen and tied parameters, state, checkpoints, memory and refusals."""

import copy
import gc
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import counting

import mstensor as mst
from mstensor import nn, optim
from mstensor._base.stats import counters

plain_and_compiled = pytest.mark.parametrize("wrap", [lambda f: f, mst.compile], ids=["plain", "compiled"])


def start(device=None):
    return {"a": mst.tensor([1.0, 2.0], device=device), "b": [mst.tensor(3.0, device=device)]}


def squares(weights):
    return (weights["a"] ** 2).sum() + weights["b"][0] ** 2


def lists(tree):
    return mst.tree_map(mst.Tensor.tolist, tree)


@plain_and_compiled
@pytest.mark.parametrize("by", ["step", "minimize"])
def test_a_frozen_parameter_stays_and_starts_afresh_when_it_thaws(wrap, by):
    weights = start()
    weights["a"].requires_grad = False
    optimizer = optim.AdamW(weights, 0.25, weight_decay=0.5)
    assert set(optimizer.state) == {"b.0.step", "b.0.exp_avg", "b.0.exp_avg_sq"}
    if by == "step":
        step = wrap(lambda: optimizer.step(mst.grad(squares)(weights)))
    else:
        step = wrap(lambda: optimizer.minimize(lambda: squares(weights)))
    step()
    step()
    assert (weights["a"].tolist(), weights["a"].requires_grad) == ([1, 2], False)
    weights["a"].requires_grad, weights["b"][0].requires_grad, before = True, False, weights["b"][0].item()
    step()
    # Adam's first step has the length of the learning rate.
    assert weights["a"].tolist() == pytest.approx([0.875 - 0.25, 1.75 - 0.25])
    step()
    step()
    assert (weights["b"][0].item(), *lists([optimizer.state["a.step"], optimizer.state["b.0.step"]])) == (before, 3, 2)


def test_a_gradient_of_none_skips_its_parameter():
    weights = start()
    optim.SGD(weights, 0.5, weight_decay=1.0).step({"b": [mst.tensor(1.0)], "a": None})
    assert lists(weights) == {"a": [1, 2], "b": [1]}


@plain_and_compiled
def test_a_tied_parameter_takes_one_step_by_the_sum_of_its_gradients(wrap):
    w = mst.tensor(1.0)
    optimizer = optim.SGD([w, w], 0.125, weight_decay=1.0)
    wrap(lambda: optimizer.step(mst.grad(lambda pair: pair[0] + 2 * pair[1])([w, w])))()
    assert w.item() == 0.5
    assert wrap(lambda: optimizer.minimize(lambda: w + w / 2))().item() == 0.75
    assert w.item() == 0.25


@plain_and_compiled
def test_minimize_sees_earlier_slices_but_not_copies(wrap):
    w = mst.tensor([1.0, 2.0])
    part, teacher, optimizer = w[1:], copy.copy(w), optim.SGD(w, 1.0)
    wrap(lambda: optimizer.minimize(lambda: (w * teacher).sum() + part))()
    assert lists([w, teacher, part]) == [[0, -1], [1, 2], [-1]]


@plain_and_compiled
def test_minimize_does_not_decay_what_the_loss_does_not_depend_on(wrap):
    used, unused, stopped = weights = [mst.ones(()) for _ in range(3)]
    optimizer = optim.SGD(weights, 0.25, weight_decay=1.0)
    wrap(lambda: optimizer.minimize(lambda: used * mst.stop_gradient(stopped * 2)))()
    assert lists([used, unused, stopped]) == [0.25, 1, 1]


def test_parameters_may_be_slices_of_one_tensor_or_on_both_devices():
    flat, far = mst.ones(4, device="cpu"), mst.ones(1, device="gpu")
    optimizer = optim.SGD(iter([flat[:1], flat[2:], far]), 1.0, max_grad_norm=2.0)
    for _ in range(2):
        optimizer.step([mst.ones_like(each) * 7 for each in optimizer.parameters])
    assert [*flat.tolist(), far.item()] == pytest.approx([-1, 1, -1, -1, -1])


@plain_and_compiled
def test_float16_keeps_updates_that_are_too_small_for_it(wrap):
    w = mst.ones(1, mst.float16)
    optimizer = optim.Adam(w, 1e-4)
    step = wrap(lambda: optimizer.step(mst.full(1, 1e-4, mst.float16)))
    for _ in range(100):
        step()
    assert w.item() == np.float16(0.99)


def test_the_learning_rate_may_be_a_tensor():
    w, lr = mst.zeros(()), mst.tensor(1.0)
    optimizer = optim.SGD(w, lr)

    @mst.compile
    def step():
        optimizer.step(mst.ones(()))
        lr[...] = lr / 2

    for _ in range(3):
        step()
    assert w.item() == -1.75


def test_a_schedule_of_settings_is_traced_only_at_its_start():
    optimizer, traces = optim.AdamW(mst.zeros(())), []
    for count in range(6):
        optimizer.lr, optimizer.betas, optimizer.weight_decay = count / 10, (0.9 - count / 10, 0.99), 1 / (1 + count)
        optimizer.step(mst.ones(()))
        traces.append(counters.plan_cache_misses)
    assert traces[1] == traces[-1]


class Run:
    """With dropout and a falling learning rate."""

    def __init__(self, device):
        self.weights, self.generator = start(device), mst.random.Generator(0, device=device)
        self.optimizer = optim.AdamW(self.weights, 0.1)

    def go(self, steps):
        for _ in range(steps):
            noise = nn.dropout(mst.ones(2, device=self.generator.device), generator=self.generator)
            self.optimizer.minimize(lambda noise=noise: squares(self.weights) + self.weights["a"] @ noise)
            self.optimizer.lr *= 0.9
        return lists([self.weights, self.optimizer.state])


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, device):
    run, by_checkpoint, by_hand = Run(device), Run(device), Run(device)
    run.go(3)
    run.optimizer.save(tmp_path / "all.safetensors", {"random": run.generator.state})
    by_checkpoint.generator.state = by_checkpoint.optimizer.load(tmp_path / "all.safetensors")["random"]

    mst.save_weights(tmp_path / "state.npz", run.optimizer.state)
    by_hand.optimizer.state, by_hand.optimizer.lr = mst.load_weights(tmp_path / "state.npz"), run.optimizer.lr
    by_hand.generator.state = run.generator.state
    mst.tree_map(mst.Tensor.set_data, by_hand.weights, run.weights)

    others = by_checkpoint, by_hand, copy.deepcopy(run), pickle.loads(pickle.dumps(run))
    assert [each.go(3) for each in others] == [run.go(3)] * 4


def test_a_stored_checkpoint_still_opens():
    w = mst.zeros(2)
    optimizer = optim.Adam({"w": w})
    extra = optimizer.load(Path(__file__).with_name("checkpoint-1.safetensors"))
    assert (w.tolist(), optimizer.lr, extra["epoch"].item()) == (pytest.approx([0.5, 2.5], 1e-6), 0.5, 7)
    assert lists(optimizer.state) == {
        "w.step": 1,
        "w.exp_avg": pytest.approx([0.1, -0.2]),
        "w.exp_avg_sq": pytest.approx([0.001, 0.004]),
    }


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    path, weights = tmp_path / "other.npz", start()
    optim.SGD(mst.tree_map(mst.zeros_like, weights), momentum=0.9).save(path)
    optimizer = optim.Adam(weights, 0.5)
    with pytest.raises(ValueError, match=r"without \['a.exp_avg'"):
        optimizer.load(path)
    mst.save_weights(path, {"a": weights["a"]})
    with pytest.raises(ValueError, match="checkpoint of version 1, got other weights"):
        optimizer.load(path)
    assert (lists(weights), optimizer.lr) == (lists(start()), 0.5)


@plain_and_compiled
def test_a_step_is_one_pass_in_place_and_a_dropped_optimiser_frees_its_state(wrap):
    w, gradient = mst.ones(1 << 16, device="cpu"), mst.ones(1 << 16, device="cpu")
    gc.disable()
    try:
        with counting() as growth:
            optimizer = optim.AdamW(w)
            step, places = wrap(optimizer.step), []
            for _ in range(4):
                step(gradient)
                places.append([each._host().ctypes.data for each in (w, *optimizer.state.values()) if each.ndim])
            del optimizer, step
    finally:
        gc.enable()
    assert places[1] == places[2] == places[3]
    assert growth.live_bytes < w.nbytes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: optim.SGD({}), "parameters to train, got none"),
        (lambda w: optim.SGD(object()), r"such as model.parameters\(\), got object"),
        (lambda w: optim.SGD({"n": mst.tensor([1])}), "float tensor as the parameter 'n', got one of int64"),
        (lambda w: optim.SGD([{"params": w, "lr": 0.1}]), "an optimiser for each"),
        (lambda w: optim.SGD({"b.0": w["a"], "b": w["b"]}), "'b.0' again"),
        (lambda w: optim.SGD(w, -1), "0 or more as lr"),
        (lambda w: optim.SGD(w, np.nan), "0 or more as lr"),
        (lambda w: optim.SGD(w, nesterov=True), "a momentum before nesterov"),
        (lambda w: optim.Adam(w, betas=(0.9, 1)), "from 0 to below 1"),
        (lambda w: optim.Adam(w).step({"a": w["a"]}), r"without \['b'\]"),
        (lambda w: optim.Adam(w).step({"a": mst.ones(2), "b": [mst.ones(2)]}), r"shape \(\) on .* for 'b.0'"),
        (lambda w: optim.Adam(w).minimize(lambda: w["a"]), "1 element"),
        (lambda w: optim.Adam(w).minimize(squares(w).copy), "depends on the parameters"),
        (lambda w: optim.Adam(w).minimize(squares(w)), "a function that computes the loss"),
        (lambda w: setattr(optim.SGD(w), "state", {"c": w["a"]}), "the further 'c'"),
        (lambda w: mst.compile(lambda: optim.Adam(w))(), "make it outside"),
    ],
)
def test_refusals_leave_the_parameters(call, message):
    weights = start()
    with pytest.raises(mst.MSTensorError, match=message):
        call(weights)
    assert lists(weights) == lists(start())


def test_gradients_follow_their_names_in_a_reordered_tree():
    tree = {"a": mst.tensor([1.0]), "b": mst.tensor([2.0])}
    optimizer = mst.optim.SGD(tree, lr=1)
    tree["a"] = tree.pop("a")
    optimizer.step({"a": mst.tensor([1.0]), "b": mst.tensor([0.0])})
    assert (tree["a"].item(), tree["b"].item()) == (0, 2)


@pytest.mark.parametrize("name", ["a", "new"])
def test_a_tensor_that_joined_the_tree_later_is_refused(name):
    tree = {"a": mst.tensor([1.0]), "b": mst.tensor([2.0])}
    optimizer = mst.optim.SGD(tree, lr=1)
    tree[name] = mst.tensor([3.0])
    for train in (lambda: optimizer.step(tree)), (lambda: optimizer.minimize(lambda: sum(tree.values()).sum())):
        with pytest.raises(ValueError, match=f"got another as '{name}'"):
            train()
    assert tree["b"].item() == 2


@pytest.mark.parametrize("minimizes", [False, True])
def test_a_compiled_step_follows_a_new_tree_and_optimiser(minimizes):
    @mst.compile
    def step(tree):
        if minimizes:
            optimizer.minimize(lambda: (tree["w"] * 2).sum())
        else:
            optimizer.step(mst.grad(lambda own: (own["w"] * 2).sum())(tree))

    for start in 1.0, 5.0, 9.0:
        optimizer = mst.optim.SGD(tree := {"w": mst.tensor([start])}, lr=1)
        step(tree)
        step(tree)
        assert tree["w"].item() == start - 4


def test_an_overwritten_half_forgets_what_was_rounded_away(device):
    pair = mst.tensor([1000, 1000], "float16", device=device)
    optimizer, gradient = mst.optim.SGD([pair], lr=1), mst.tensor([0.2, 0.2], "float16", device=device)
    optimizer.step([gradient])
    pair[0] = 0
    optimizer.step([gradient])
    assert pair.tolist() == [-gradient[0].item(), 999.5]


def test_a_checkpoint_from_before_a_parameter_was_unfrozen_loads(tmp_path):
    tree, ones = ({name: mst.tensor([1.0]) for name in ("head", "body")} for _ in range(2))
    tree["body"].requires_grad = False
    optimizer = mst.optim.Adam(tree, lr=0.1)
    optimizer.step(ones)
    optimizer.save(tmp_path / "best.npz")
    tree["body"].requires_grad = True
    optimizer.step(ones)
    optimizer.load(tmp_path / "best.npz")
    assert [optimizer.state[key].item() for key in ("head.step", "body.step", "body.exp_avg")] == [1, 0, 0]
    assert tree["body"].item() == 1


def test_a_checkpoint_leaves_out_state_that_is_no_longer_used(tmp_path):
    optimizer = mst.optim.SGD([weight := mst.tensor([1.0])], lr=1, momentum=0.9)
    optimizer.momentum = 0
    optimizer.save(tmp_path / "last.npz")
    weight[0] = 5
    optimizer.load(tmp_path / "last.npz")
    assert weight.item() == 1
