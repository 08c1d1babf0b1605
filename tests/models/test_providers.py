"""Which provider a model gets where WebGPU cannot run, or where there is CUDA. `on_webgpu.py` has the rest."""

import os
import sys
import warnings
from types import SimpleNamespace

import onnxruntime
import pytest
from models.recorded import arrays, assert_recorded, model_file
from support import run_python

import mstensor as mst
from mstensor._models import diagnosis, providers
from mstensor._models.providers import CPU, CUDA, WEBGPU


@pytest.fixture
def no_plug_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime_ep_webgpu", None)
    monkeypatch.setattr(providers, "_warned", set())
    providers._webgpu_devices.cache_clear()


@pytest.mark.usefixtures("no_plug_in")
def test_without_the_plug_in_the_cpu_computes_and_says_so_once():
    with pytest.warns(RuntimeWarning, match="on the CPU.*onnxruntime_ep_webgpu") as seen:
        models = [mst.Model(model_file("lenet"), device="gpu") for _ in range(2)]
    assert (len(seen), models[0].providers) == (1, [CPU])
    (output,) = models[1].predict(arrays("lenet", "in"))
    assert output.device == "gpu"
    assert_recorded("lenet", [output])
    assert "on the CPU" in diagnosis.summary()


@pytest.mark.usefixtures("no_plug_in")
def test_a_bad_model_is_an_error_and_no_warning():
    with warnings.catch_warnings(action="error"), pytest.raises(ValueError, match="expected an ONNX model"):
        mst.Model(b"no model", device="gpu")


@pytest.mark.skipif(sys.platform != "linux", reason="It hides the adapters from Vulkan.")
def test_without_an_adapter_the_cause_is_told():
    source = f"""
        import warnings
        import mstensor as mst
        from mstensor._models import diagnosis
        with warnings.catch_warnings(record=True) as seen:
            print(mst.Model({model_file("lenet")!r}, device="cpu", providers={WEBGPU!r}).providers)
        print(*[each.message for each in seen], diagnosis.summary(), sep="\\n")
    """
    listed, warning, doctor = run_python(source, env=os.environ | {"VK_ICD_FILENAMES": os.devnull}).splitlines()
    assert listed == str([CPU])
    for line in (warning, doctor):
        assert "on the CPU" in line
        assert "adapter" in line


@pytest.mark.parametrize(("starts", "expected"), [(True, [CUDA]), (False, [CUDA, WEBGPU])])
def test_cuda_is_preferred_where_it_starts(monkeypatch, starts, expected):
    """With stand-ins for both, since ONNX Runtime without a card's libraries moves on to the CPU by itself."""
    asked = []

    def stand_in(model, threads, wanted):
        asked.append(wanted[0])
        return SimpleNamespace(get_providers=lambda: wanted if starts or wanted[0] != CUDA else [CPU])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(providers, "_open", stand_in)
    monkeypatch.setattr(providers, "_open_on_webgpu", stand_in)
    assert (providers.gpu_provider(b""), asked) == (expected[-1], expected)


@pytest.mark.parametrize(("setting", "threads", "expected"), [(None, 0, 0), (3, 0, 3), (3, 2, 2)])
def test_threads(setting, threads, expected, monkeypatch):
    monkeypatch.setattr(providers, "REQUESTED", setting)
    model = mst.Model(model_file("lenet"), device="cpu", threads=threads)
    assert model._session.runtime.session.get_session_options().intra_op_num_threads == expected
