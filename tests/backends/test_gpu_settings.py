"""Choosing an adapter, limiting its memory, and losing it."""

import subprocess
import sys

import pytest

import mstensor as mst

LOST = """
import logging, mstensor as mst
from wgpu.backends.wgpu_native._ffi import lib
logging.disable()
uses = {
    "read": lambda x: x.numpy(),
    "op": lambda x: (x + 1).numpy(),
    "new kernel": lambda x: mst.exp(x).numpy(),
    "wait": lambda x: (x + 1).device.synchronize(),
    "upload": lambda x: mst.tensor([1.0] * 100_000, device=x.device).numpy(),
}
for name, use in uses.items():
    with mst.GPUContext() as context:
        x = mst.tensor([1.0], device=context)
        (x + 1).numpy()
        lib.wgpuDeviceDestroy(context.device._internal)  # Behind wgpu's Python, as a driver's reset comes.
        for each in use, uses["read"]:
            try:
                each(x)
            except mst.MSTensorError as error:
                assert "device was lost" in str(error), (name, error)
            else:
                raise AssertionError(name)
print((mst.tensor([2.0], device="gpu") + 1).tolist())
"""


def test_a_lost_device_raises_and_the_others_go_on():
    done = subprocess.run([sys.executable, "-c", LOST], capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout) == (0, "[3.0]\n"), done.stderr


def test_an_adapter_is_chosen_by_number_or_name(monkeypatch):
    with mst.GPUContext(adapter=0) as first:
        name = first.device.adapter.info["device"]
    monkeypatch.setenv("MSTENSOR_ADAPTER", name[:6].upper())
    with mst.GPUContext() as named:
        assert named.device.adapter.info["device"] == name
    monkeypatch.setenv("MSTENSOR_ADAPTER", "no such card")
    with pytest.raises(ValueError, match=r"expected MSTENSOR_ADAPTER .* \(0: .*got 'no such card'"):
        mst.GPUContext()
    with pytest.raises(ValueError, match="got '99'"):
        mst.GPUContext(adapter=99)


def test_a_device_stays_within_its_memory_limit(monkeypatch):
    monkeypatch.setenv("MSTENSOR_GPU_MEMORY_LIMIT", "3m")
    with mst.GPUContext() as context:
        x = mst.ones(1 << 19, device=context)
        with pytest.raises(MemoryError, match="3145728 bytes of MSTENSOR_GPU_MEMORY_LIMIT, got a request for 2097152"):
            x + 1
        x.free()
        assert mst.sum(mst.ones(5 << 17, device=context)).item() == 5 << 17  # Idle memory makes way.


@pytest.mark.parametrize("text", ["lots", "0", "-1g", "2x"])
def test_a_limit_is_a_size(monkeypatch, text):
    monkeypatch.setenv("MSTENSOR_GPU_MEMORY_LIMIT", text)
    with pytest.raises(ValueError, match="a size such as 512m"):
        mst.GPUContext()
