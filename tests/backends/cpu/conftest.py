from functools import partial

import pytest

from mstensor._backends.cpu import choosing
from mstensor._backends.cpu.native import jit
from mstensor._base.caches import clear_caches


@pytest.fixture
def numpy_calls(monkeypatch):
    """The names of the primitives that run in NumPy from now on."""
    ran, prepare = [], choosing._call_in_numpy

    def noting(call):
        kernel = prepare(call)
        return lambda *data: ran.append(call.op.name) or kernel(*data)

    monkeypatch.setattr(choosing, "_call_in_numpy", noting)
    clear_caches()
    yield ran
    clear_caches()


@pytest.fixture
def processor(seed, monkeypatch, numpy_calls):
    """Every fourth seed gets the vectors of AVX2 or of NEON, whose plans `numpy_calls` then clears."""
    if seed % 4 == 3:
        lanes, registers = (8, 16) if seed % 8 == 3 else (4, 32)
        smaller = partial(jit.processor()._replace, lanes=lanes, registers=registers, has_byte_dots=False)
        monkeypatch.setattr(jit, "processor", smaller)
