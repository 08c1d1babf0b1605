"""What the tests of the engine share."""

import subprocess
import sys
import textwrap
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

import mstensor as mst

FLOATS = ["float16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, *FLOATS]
RELATIVE_ERROR = {"float16": 2e-3, "float32": 1e-4, "float64": 1e-12}


def random_bits(shape, dtype, seed=0):
    """Every bit pattern, signalling NaNs included."""
    dtype = np.dtype(dtype)
    raw = np.random.default_rng(seed).integers(0, 2 if dtype.kind == "b" else 256, (*shape, dtype.itemsize), np.uint8)
    return raw.view(dtype).reshape(shape)


def small_numbers(shape, dtype="float32", seed=0):
    """Whole numbers whose sums and products are exact in any order."""
    low = 0 if np.dtype(dtype).kind in "bu" else -3
    return np.random.default_rng(seed).integers(low, 4, shape).astype(dtype)


def assert_same_bits(tensor, expected):
    actual = tensor.numpy()
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


def assert_matches(tensor, expected, context="", zeros_have_signs=False):
    """Exactly for integers; for floats within the relative bound, or one step of the subnormal range."""
    actual, expected = tensor.numpy(), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), context
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, context)
        return
    step = float(np.finfo(expected.dtype).smallest_subnormal)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            actual.astype(float), expected.astype(float), RELATIVE_ERROR[expected.dtype.name], step, err_msg=context
        )
    if zeros_have_signs:
        zeros = (actual == 0) & (expected == 0)
        wrong = np.flatnonzero(zeros & (np.signbit(actual) != np.signbit(expected)))
        assert not wrong.size, f"zeros of the wrong sign at {wrong}: {context}"


@contextmanager
def counting():
    """How much each of `stats()` grew within the block."""
    before, growth = mst.stats(), SimpleNamespace()
    yield growth
    vars(growth).update({name: value - before[name] for name, value in mst.stats().items()})


@contextmanager
def on_the_adapter(device, host_fallbacks=0):
    """Fails if `gpu` work in the block ran no kernel, or ran on NumPy."""
    with counting() as growth:
        yield
    if device != "cpu":
        assert growth.host_fallbacks == host_fallbacks
        assert growth.gpu_dispatches > 0 or host_fallbacks


def run_python(source, **options):
    """Run a program in a fresh interpreter, and give what it prints."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
