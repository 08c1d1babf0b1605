"""Holds a function that is written against the standard to what NumPy gives: values, compiled values and gradients."""

import numpy as np
from support import counting

import mstensor as mst

_NARROW = {"float64": "float32", "complex128": "complex64"}


def normal(*shapes, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=shape) for shape in shapes]


def narrow(arrays, device):
    return [mst.tensor(each, _NARROW.get(each.dtype.name), device=device) for each in arrays]


def parts(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def assert_close(results, expected, device, tolerance=1e-4):
    for result, wanted in zip(parts(results), map(np.asarray, parts(expected)), strict=True):
        assert (result.shape, str(result.dtype)) == (wanted.shape, _NARROW.get(wanted.dtype.name, wanted.dtype.name))
        assert result.device == mst.empty(0, device=device).device
        np.testing.assert_allclose(result.numpy(), wanted, tolerance, tolerance)


def check_values(function, arrays, device, *, on_host=False, compiles=True):
    """`function(xp, *arrays)` in eager mode, in graph mode and compiled. It leaves the adapter only if `on_host`."""
    expected, tensors = function(np, *(each.copy() for each in arrays)), narrow(arrays, device)
    with counting() as growth:
        assert_close(function(mst, *tensors), expected, device)
        with mst.graph_mode():
            lazy = function(mst, *tensors)
        assert_close([each.evaluate() for each in parts(lazy)], expected, device)
        if compiles:
            assert_close(mst.compile(lambda *given: function(mst, *given))(*tensors), expected, device)
    assert bool(growth.host_fallbacks) == (on_host and device != "cpu")
    for tensor, array in zip(tensors, arrays, strict=True):
        assert_close(tensor, array, device)


def check_gradients(function, arrays, device, *, on_host=False, compiles=True):
    """Against central differences of NumPy's results in float64, for every element of the float arguments."""
    floats = [at for at, each in enumerate(arrays) if each.dtype.kind == "f"]

    def loss(xp, *given):
        total = xp.sum(given[floats[0]] * 0)
        for result in parts(function(xp, *given)):
            weights = np.cos(np.arange(result.size) + 1).reshape(result.shape).astype("f")
            total = total + xp.sum((xp.real(result) + xp.imag(result) * 2) * weights)
        return total

    def slope(at, index):
        ends = []
        for step in (1e-6, -1e-6):
            moved = [each.copy() for each in arrays]
            moved[at][index] += step
            ends.append(loss(np, *moved))
        return (ends[0] - ends[1]) / 2e-6

    expected = [
        np.reshape([slope(at, each) for each in np.ndindex(arrays[at].shape)], arrays[at].shape) for at in floats
    ]
    gradient = mst.grad(lambda *given: loss(mst, *given), floats)
    with counting() as growth:
        for form in (gradient, mst.compile(gradient))[: 1 + compiles]:
            assert_close(form(*narrow(arrays, device)), expected, device, 2e-3)
    assert on_host or not growth.host_fallbacks
