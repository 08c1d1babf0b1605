import ctypes
import mmap
import sys
from functools import partial

import numpy as np
import pytest

from mstensor._backends.cpu import choosing
from mstensor._backends.cpu.device import Cpu
from mstensor._backends.cpu.native import jit, launching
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
def processor(seed, monkeypatch, numpy_calls, fences):
    """Every fourth seed gets the vectors of AVX2 or of NEON, whose plans `numpy_calls` then clears."""
    if seed % 4 == 3:
        lanes, registers = (8, 16) if seed % 8 == 3 else (4, 32)
        smaller = partial(jit.processor()._replace, lanes=lanes, registers=registers, has_byte_dots=False)
        monkeypatch.setattr(jit, "processor", smaller)


def fenced(nbytes, is_at_end):
    """Bytes that end, or else begin, at a page which cannot be touched."""
    page, room = mmap.PAGESIZE, nbytes + -nbytes % mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for start in 0, page + room:
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(page), 0)
    return memory[page + (room - nbytes) * is_at_end :][:nbytes]


class FencedLaunch:
    """Runs a job's shares backwards, on dirty scratch memory. An access outside an argument ends the process."""

    def __init__(self, launch):
        self.__self__ = launch.__self__

    def __call__(self, *arrays):
        row = self.__self__.row
        address, count, share, _, scratch_bytes = row[:5].tolist()
        kernel = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 5)(address)
        given = {each.ctypes.data: each.reshape(-1).view(np.uint8) for each in arrays}
        for is_at_end in False, True:
            copies = {key: fenced(each.size, is_at_end) for key, each in given.items()}
            for key, each in given.items():
                copies[key][:] = each
            table = np.array([copies[each.ctypes.data].ctypes.data for each in arrays], np.int64)
            scratch = fenced(scratch_bytes, is_at_end)
            for start in reversed(range(0, count, share)):
                scratch.fill(0xFB)
                if kernel(
                    table.ctypes.data, row[6:].ctypes.data, start, min(start + share, count), scratch.ctypes.data
                ):
                    return True
        for key, each in given.items():
            if not np.array_equal(each, copies[key]):
                each[:] = copies[key]
        return False


@pytest.fixture
def fences(monkeypatch, numpy_calls):
    """Native kernels run in small shares, between pages that cannot be touched."""
    if sys.platform != "win32":
        launch = launching._launch
        monkeypatch.setattr(launching, "_launch", lambda *job: FencedLaunch(launch(*job)))
        monkeypatch.setattr(launching, "_WORTH_THE_GIL", 64)
        monkeypatch.setattr(Cpu, "share_of_batch", lambda self, kernel: None)
