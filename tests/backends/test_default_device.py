"""The default device is the best one that works, and `doctor` says why."""

import os

from support import run_python

UNNAMED = {**os.environ, "MSTENSOR_DEVICE": ""}
AS_IF_HARDWARE = """
        import os, wgpu, mstensor as mst
        from mstensor._backends.gpu import adapters
        adapters.best().info["adapter_type"] = "DiscreteGPU"
"""
REPORT = """
        from mstensor._cli.main import main
        print(mst.tensor([1.0]).device)
        try:
            mst.tensor([1.0], device="gpu")
        except mst.MSTensorError as error:
            print(error)
        main(["doctor"])
"""


def test_an_adapter_that_does_not_open_is_passed_over():
    program = f"""{AS_IF_HARDWARE}
        def refuse(*_, **__):
            raise RuntimeError("Parent device is lost")
        type(adapters.best()).request_device_sync = refuse
        {REPORT}"""
    default, refusal, *doctor = run_python(program, env=UNNAMED).splitlines()
    assert default == "cpu"
    assert "Parent device is lost" in refusal
    assert any(line.endswith(f"default device  cpu: {refusal}") for line in doctor)
    assert "Parent device is lost" in doctor[-1]  # A model's provider, which would crash on that adapter.


def test_a_wgpu_that_does_not_load_is_passed_over(tmp_path):
    (library := tmp_path / "libwgpu_native.so").write_bytes(b"no library")
    said = run_python(f"        import mstensor as mst{REPORT}", env={**UNNAMED, "WGPU_LIB_PATH": str(library)})
    default, refusal, *doctor = said.splitlines()
    assert default == "cpu"
    assert refusal.startswith("expected wgpu to load")
    assert any("default device  cpu: expected wgpu to load" in line for line in doctor)


def test_a_forked_worker_moves_on_to_cpu_unless_gpu_was_named():
    program = f"""{AS_IF_HARDWARE}
        print(mst.tensor([1.0]).device == "gpu", flush=True)
        if os.fork() == 0:
            try:
                print((mst.tensor([1.0]) + 1).device, flush=True)
            except mst.MSTensorError as error:
                print("spawn" in str(error), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(program, env=UNNAMED).split() == ["True", "cpu"]
    assert run_python(program, env={**UNNAMED, "MSTENSOR_DEVICE": "gpu"}).split() == ["True", "True"]
