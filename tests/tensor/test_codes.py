"""Quantised tensors: what moves elements keeps their meaning, and nothing takes codes for real numbers."""

import inspect
import operator

import numpy as np
import pytest

import mstensor as mst

VALUES = np.random.default_rng(0).normal(size=(4, 2, 6)).astype("f") * np.float32([1, 10, 100, 1000])[:, None, None]
REFUSAL = r"dequantize.*astype"
MOVES = {
    "a slice": lambda xp, x: x[::-2, 1, 1:].T,
    "one row": lambda xp, x: x[2],
    "a flat view": lambda xp, x: xp.reshape(x, (-1,)),
    "merged axes": lambda xp, x: xp.reshape(x, (8, 2, 3)),
    "rows by a list": lambda xp, x: x[[3, 0, 3]],
    "rows by take": lambda xp, x: xp.take(x, xp.asarray([1, -1], device=x.device), axis=0),
    "columns by take": lambda xp, x: x.T.take([[1, 0], [5, 5]], 0),
    "a mask": lambda xp, x: x[VALUES > 0],
    "a roll": lambda xp, x: xp.roll(x, 1, 0),
    "a tile": lambda xp, x: xp.tile(x, (2, 2, 1, 1)),
    "a repeat": lambda xp, x: xp.repeat(x, 2, axis=0),
    "a broadcast": lambda xp, x: xp.broadcast_to(x, (3, 4, 2, 6)),
    "padding": lambda xp, x: xp.pad(x, 1, "edge"),
    "a concat": lambda xp, x: xp.concat([x[2:], x[:1]]),
    "a stack": lambda xp, x: xp.stack([x[3], x[0]], axis=1),
    "a list": lambda xp, x: xp.asarray([x[3], x[0]]),
    "a sort": lambda xp, x: xp.sort(x, axis=2),
    "maxima": lambda xp, x: x.T.max(0),
}


def quantized(device, axis=0):
    return mst.quantize(mst.tensor(VALUES, device=device), axis=axis)


@pytest.mark.parametrize(("axis", "device"), [(None, "cpu"), (0, "cpu"), (0, "gpu")])
@pytest.mark.parametrize("name", MOVES)
def test_moving_codes_moves_their_values(name, axis, device):
    q = quantized(device, axis)
    np.testing.assert_array_equal(
        mst.dequantize(MOVES[name](mst, q)).numpy(), MOVES[name](np, mst.dequantize(q).numpy())
    )


@pytest.mark.parametrize("axis", [None, 0])
def test_codes_of_the_same_parameters_compare_and_pick_as_their_values(axis):
    q = quantized("cpu", axis)
    other, values, mask = q[..., ::-1], mst.dequantize(q).numpy(), np.stack([VALUES > 0] * 2)
    np.testing.assert_array_equal((q < other).numpy(), values < values[..., ::-1])
    np.testing.assert_array_equal(mst.dequantize(mst.maximum(q, other)).numpy(), np.maximum(values, values[..., ::-1]))
    np.testing.assert_array_equal(
        mst.dequantize(mst.where(mask, q, other)).numpy(), np.where(mask, values, values[..., ::-1])
    )
    q[0] = np.int8(3)
    assert (q[0] == np.int8(3)).all()


def test_parameters_follow_under_compile(device):
    q, columns = quantized(device), mst.tensor([5, 0], device=device)
    found = mst.compile(lambda q, at: mst.dequantize(mst.roll(q.take(at, 2), 1, 0).T))(q, columns)
    np.testing.assert_array_equal(found.numpy(), np.roll(mst.dequantize(q).numpy()[..., [5, 0]], 1, 0).T)


def test_the_best_codes_keep_their_parameters():
    q = quantized("cpu")
    np.testing.assert_array_equal(
        mst.dequantize(mst.top_k(q, 1).values).numpy(), mst.dequantize(q).numpy().max(2)[..., None]
    )


def assigned(target, source):
    target[...] = source


@pytest.mark.parametrize(
    "call",
    [
        lambda q, x: q + 1.0,
        lambda q, x: x - q,
        lambda q, x: q / 2,
        lambda q, x: q > 0.5,
        lambda q, x: x @ q.mT,
        lambda q, x: q @ q.mT,
        lambda q, x: operator.iadd(x, q),
        lambda q, x: mst.where(x > 0, q, x),
        lambda q, x: q.clip(0.5),
        lambda q, x: mst.einsum("ijk,ijk", x, q),
        lambda q, x: mst.concat([x, q]),
        lambda q, x: mst.tensor(q, "float32"),
        lambda q, x: mst.pad(q, 1),
        lambda q, x: assigned(x, q),
        lambda q, x: assigned(q[0], q[1]),
        lambda q, x: q[0] == q[1],
        lambda q, x: q[0] + q[1],
        lambda q, x: q > 0,
        lambda q, x: q.fill(1.0),
        lambda q, x: assigned(q, 0),
        lambda q, x: operator.iadd(q, q),
        lambda q, x: mst.relu(q),
        lambda q, x: abs(q),
        lambda q, x: q.clip(0, 6),
        lambda q, x: q.any(),
        lambda q, x: mst.count_nonzero(q),
        lambda q, x: mst.maximum(q[0], q[1]),
        lambda q, x: mst.maximum(q, 0),
        lambda q, x: mst.where(x[0] > 0, q[0], q[1]),
        lambda q, x: mst.where(q, 1, 0),
        lambda q, x: mst.asarray(q, dtype=mst.float32),
        # The next would need parameters along two axes, or compare codes of different scales.
        lambda q, x: q.reshape(2, 2, 12),
        lambda q, x: q[[[0, 1], [2, 3]]],
        lambda q, x: q.argmax(0),
        lambda q, x: q.max(),
        lambda q, x: mst.sort(q, 0),
    ],
)
def test_what_would_take_codes_for_values_is_refused(call):
    q, x = quantized("cpu"), mst.tensor(VALUES, device="cpu")
    x - q.astype(q.dtype)  # The quickest way to a known plan must refuse too.
    with pytest.raises(TypeError, match=REFUSAL):
        call(q, x)


def test_integer_arithmetic_works_on_the_codes():
    q = quantized("cpu")
    for result, expected in (q // 2, q.numpy() // 2), (q.astype("float32"), q.numpy()), (q == q, True):
        assert (result.numpy() == expected).all()
        assert not result.quant_params
    q[1] = q[1][::-1]
    assert len(q.quant_params) == 4


def test_no_public_function_gives_floats_of_codes():
    q, tried = mst.quantize(mst.eye(3, device="cpu") + 1), 0
    for space in mst, mst.linalg, mst.fft:
        for name in sorted(set(space.__all__) - {"dequantize"}):
            function = getattr(space, name)
            if not inspect.isfunction(function) or next(iter(inspect.signature(function).parameters), "") not in (
                "x",
                "x1",
            ):
                continue
            for arguments in (q,), (q, q.astype("float32")), (q.astype("float32"), q):
                try:
                    results = function(*arguments)
                except (TypeError, ValueError) as error:
                    tried += "dequantize" in str(error)
                    continue
                for each in results if isinstance(results, tuple) and len(arguments) == 1 else [results]:
                    assert getattr(each, "dtype", None) not in (mst.float32, mst.float64, mst.complex64), name
    assert tried > 100
