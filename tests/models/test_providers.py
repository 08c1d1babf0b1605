"""Which provider a model gets. `on_webgpu.py` has the cases that need the plug-in to start."""

import os
import sys
import time
import warnings
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from models.onnx_models import endless, only_for_onnx_runtime, parsed, scaler
from models.recorded import model_file
from support import run_python

import mstensor as mst
from mstensor._base.threads import usable_cores
from mstensor._models import diagnosis, opening, runtime
from mstensor._models.providers import CPU, CUDA, WEBGPU


@pytest.fixture
def no_plug_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime_ep_webgpu", None)
    monkeypatch.setattr(opening, "_warned", set())
    runtime._webgpu_devices.cache_clear()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("options", "provider", "device"),
    [
        ({"device": "cpu"}, CPU, "cpu"),
        ({"device": "gpu"}, "mstensor", "gpu"),
        ({"providers": "gpu"}, "mstensor", "gpu"),
        ({"device": "cpu", "providers": "gpu"}, "mstensor", "cpu"),
        ({"device": "gpu", "providers": [(CPU, {})]}, CPU, "gpu"),
    ],
)
def test_the_choice(options, provider, device):
    model = mst.Model(scaler(), **options)
    scaled = model.predict([[[1.0, 2.0]], [3]])[0]
    assert (model.providers, scaled.device, scaled.tolist()) == ([provider], device, [[3, 6]])
    assert model.predict()[0].device == device


def test_doctor():
    assert diagnosis.summary().endswith("on gpu they compute on mstensor's engine")


@pytest.mark.usefixtures("no_plug_in")
def test_an_op_that_we_lack_sends_the_default_to_onnx_runtime_and_says_so_once():
    with pytest.warns(RuntimeWarning, match="on the CPU.*Scaler.*onnxruntime_ep_webgpu") as seen:
        models = [mst.Model(only_for_onnx_runtime(), device="gpu") for _ in range(2)]
    (output,) = models[1].predict(np.float32([[1, 2]]))
    assert (len(seen), models[0].providers, output.device, output.tolist()) == (1, [CPU], "gpu", [[4, 6]])


def test_our_engine_refuses_at_load_and_names_every_op_that_it_lacks():
    text = "(float[1,2] x) => (float[1,2] y) { a = ai.onnx.ml.Binarizer(x)  y = ai.onnx.ml.Normalizer(a) }"
    with pytest.raises(ValueError, match=r"Binarizer.*Normalizer"):
        mst.Model(parsed(text), providers="mstensor")


def test_our_engine_refuses_at_load_a_graph_that_cannot_run():
    with pytest.raises(ValueError, match="in MatMul"):
        mst.Model(parsed("(float[2,3] x) => (float[2,3] y) { y = MatMul(x, x) }"), providers="mstensor")


@pytest.mark.usefixtures("no_plug_in")
def test_a_bad_model_is_an_error_and_no_warning():
    with warnings.catch_warnings(action="error"), pytest.raises(ValueError, match="expected an ONNX model"):
        mst.Model(b"no model", device="gpu")


@pytest.mark.usefixtures("no_plug_in")
@pytest.mark.parametrize("absent", [CUDA, WEBGPU])
def test_a_provider_that_is_not_there_is_refused_unless_another_is_named(absent):
    with pytest.raises(mst.MSTensorError, match=f"got none. {absent}"):
        mst.Model(scaler(), providers=absent)
    with pytest.warns(RuntimeWarning, match=f"on the CPU.*{absent}"):
        assert mst.Model(scaler(), providers=[absent, CPU]).providers == [CPU]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"providers": ["CudaProvider", CPU]}, "such as .'mstensor'"),
        ({"providers": ("mstensor", {"a": 1})}, "no options"),
        ({"providers": 3}, "a provider's name"),
        ({"outputs": []}, "one or more"),
        ({"outputs": ["scale"]}, r"such as \['scaled'\]"),
        ({"timeout": 0}, "more than 0"),
        ({"timeout": "1"}, "number of seconds"),
        ({"warm_up": [(1, 2)]}, "by the inputs' names"),
        ({"warm_up": {"x": (1, 3)}}, "expected the shape"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(mst.MSTensorError, match=words):
        mst.Model(scaler(), **options)


@pytest.mark.skipif(sys.platform != "linux", reason="It hides the adapters from Vulkan.")
def test_without_an_adapter_the_cause_is_told():
    source = f"""
        import warnings
        import mstensor as mst
        from mstensor._models import diagnosis
        with warnings.catch_warnings(record=True) as seen:
            print(mst.Model({model_file("lenet")!r}, device="cpu", providers=["gpu", {CPU!r}]).providers)
        print(*[repr(each.message) for each in seen], repr(diagnosis.summary()), sep="\\n")
    """
    listed, warning, doctor = run_python(source, env=os.environ | {"VK_ICD_FILENAMES": os.devnull}).splitlines()
    assert listed == str([CPU])
    for line in (warning, doctor):
        assert "on the CPU" in line
        assert "adapter" in line


@pytest.mark.parametrize("starts", [True, False])
def test_cuda_is_preferred_where_it_starts_and_keeps_all_of_float32(monkeypatch, starts):
    """With a stand-in, since ONNX Runtime without a card's libraries moves on to the CPU by itself."""
    asked, real = [], onnxruntime.InferenceSession
    mst.Model(scaler(), device="cpu")  # The first model of a process opens a probe too.

    def stand_in(model, options, wanted, **rest):
        asked.append(wanted)
        made = real(model, options, [CPU], **rest)
        made.get_providers = lambda: [CUDA, CPU] if starts else [CPU]
        return made

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "InferenceSession", stand_in)
    assert mst.Model(scaler(), device="gpu").providers[0] == (CUDA if starts else "mstensor")
    assert asked == [[(CUDA, {"use_tf32": "0"}), (CPU, {})]]
    if starts:
        mst.Model(scaler(), providers=(CUDA, {"use_tf32": "1", "device_id": 1}))
        assert asked[1] == [(CUDA, {"use_tf32": "1", "device_id": 1})]


@pytest.mark.parametrize(
    ("setting", "cores", "threads", "expected"), [(None, 8, 0, 0), (None, 3, 0, 3), (3, 8, 0, 3), (3, 8, 2, 2)]
)
def test_threads(setting, cores, threads, expected, monkeypatch):
    monkeypatch.setattr(runtime, "REQUESTED", setting)
    monkeypatch.setattr(runtime, "CORES", cores)
    monkeypatch.setattr(runtime, "os", SimpleNamespace(cpu_count=lambda: 8))
    model = mst.Model(scaler(), device="cpu", threads=threads)
    assert model._session.runtime.session.get_session_options().intra_op_num_threads == expected


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/pod/app", {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "400000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        (
            "3:cpu,cpuacct:/host",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            2,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_the_usable_cores_are_within_affinity_and_a_containers_limit(groups, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path) == expected


@pytest.mark.parametrize(("provider", "device"), [(CPU, "cpu"), ("mstensor", "cpu"), ("mstensor", "gpu")])
def test_a_timeout_stops_a_run_and_leaves_the_model_usable(provider, device):
    model = mst.Model(endless(), device=device, providers=provider, timeout=0.5, warm_up={})
    started = time.monotonic()
    with pytest.raises(TimeoutError, match=r"within 0\.5 seconds"):
        model.predict(np.array(10**12))
    assert time.monotonic() - started < 20
    assert model.predict(np.array(1))[0].tolist() == [1] * 64


def test_ctrl_c_stops_a_run_on_both_back_ends(tmp_path):
    (tmp_path / "endless.onnx").write_bytes(endless())
    source = f"""
        import signal, threading
        import numpy as np
        import mstensor as mst
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for provider in ({CPU!r}, "mstensor"):
            model = mst.Model("endless.onnx", device="cpu", providers=provider, warm_up={{}})
            try:
                threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
                model.predict(np.array(10**12))
            except KeyboardInterrupt:
                print(model.predict(np.array(1))[0][0].item())
    """
    assert run_python(source, cwd=tmp_path) == "1.0\n1.0\n"


def test_threads_limits_our_engine_too():
    weight = np.ones((512, 512), np.float32)
    file = parsed("(float[512,512] x) => (float[512,512] y) { y = MatMul(x, w) }", w=weight)
    source = """
        import sys, time
        import mstensor as mst
        model = mst.Model(bytes.fromhex(sys.stdin.read()), device="cpu", providers="mstensor", threads=1, warm_up={})
        everyone, own = time.process_time(), time.thread_time()
        for _ in range(20):
            model.predict()
        print((time.thread_time() - own) / (time.process_time() - everyone))
    """
    assert float(run_python(source, input=file.hex(), env=os.environ | {"MSTENSOR_THREADS": "4"})) > 0.9


@pytest.mark.parametrize(
    ("x", "nodes", "weight", "expected"),
    [
        ("[1,4,16,16]", "y = Conv(x, w)", (8, 4, 3, 3), 1),
        ("[1,4,16,16]", "y = Conv(x, w)", (64, 4, 9, 16), 1),
        ("[1,4,32,32]", "y = Conv(x, w)", (64, 4, 9, 16), 2),
        ("[n,4,16,16]", "y = Conv(x, w)", (8, 4, 3, 3), 2),
        ("[4,128]", "p = MatMul(x, w)  y = Relu(p)", (128, 128), 1),
        ("[128,128]", "p = MatMul(x, w)  y = Relu(p)", (128, 128), 2),
        ("[128,128]", "y = Gemm(x, w)", (128, 128), 2),
        ("[1024,1]", "p = Add(x, w)  y = ReduceSum(p)", (1024,), 2),
        ("[2]", "s = Cast<to = 7>(x)  p = Expand(w, s)  y = ReduceSum(p)", (1, 1), 2),
        ("[4,4]", 'y = Einsum<equation = "ab,cd->ac">(x, w)', (4, 4), 2),
    ],
)
def test_a_model_that_is_surely_small_gets_one_thread(x, nodes, weight, expected):
    file = parsed(f"(float{x} x) => (float[] y) {{ {nodes} }}", w=np.ones(weight, np.float32))
    model = mst.Model(file, device="cpu", threads=2)
    assert model._session.runtime.session.get_session_options().intra_op_num_threads == expected
    assert list(model.output_shapes) == ["y"]
