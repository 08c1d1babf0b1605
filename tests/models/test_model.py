import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import pytest
from models.onnx_models import parsed, scaler
from models.recorded import model_file
from support import run_python
from vision.shapes import Graph, detector

import mstensor as mst

CPU = "CPUExecutionProvider"
X, FACTOR = np.arange(6, dtype=np.float32).reshape(3, 2), np.array([2], np.int64)


@pytest.fixture(params=[CPU, "mstensor"])
def provider(request):
    return request.param


@pytest.fixture
def model(device, provider):
    with mst.Model(scaler(), device=device, threads=1, providers=provider) as model:
        yield model


def test_what_it_declares(model, provider):
    assert model.input_shapes == {"x": (None, 2), "factor": (1,)}
    assert model.output_shapes == {"scaled": (None, 2), "positive": (2, None)}
    assert model.providers == [provider]
    assert model.metadata == {"purpose": "test"}
    assert [(each.name, each.dtype, each.shape) for each in model.get_inputs() + model.get_outputs()] == [
        ("x", mst.float32, (1, 2)),
        ("factor", mst.int64, (1,)),
        ("scaled", mst.float32, (1, 2)),
        ("positive", mst.int64, (2, 1)),
    ]


def test_predict_takes_a_list_or_a_mapping(model, device):
    for inputs in ([mst.tensor(X, device=device), FACTOR], {"factor": [2], "x": X}):
        scaled, positive = model.predict(inputs)
        assert (scaled.name, str(scaled.device)[:3]) == ("scaled", device)
        assert (scaled.tolist(), positive.tolist()) == ((X * 2).tolist(), np.array(X.nonzero()).tolist())


def test_handles_follow_the_models_own_tensors(model):
    (x, factor), (scaled, positive) = model.get_inputs(), model.get_outputs()
    model.resize([x], [X.shape])
    assert x.shape == scaled.shape == (3, 2)
    x.set_data(X)
    factor.set_data(FACTOR)
    first = model.predict()[0]
    assert (scaled.tolist(), positive.shape) == ((X * 2).tolist(), (2, 5))
    factor.set_data([3])
    model.predict()
    assert (scaled.tolist(), first.tolist()) == ((X * 3).tolist(), (X * 2).tolist())
    assert scaled.flatten().shape == (scaled + 1).flatten().shape == (6,)


def test_freeing_a_handle_leaves_the_models_tensor(model):
    with model.get_inputs()[0] as x, model.get_inputs()[1] as factor:
        x.set_shape(X.shape)
        x.set_data(X)
        factor.set_data(FACTOR)
    for each in model.predict() + model.get_outputs():
        each.free()
    assert model.get_outputs()[0].tolist() == (X * 2).tolist()


def test_free_releases_all_but_the_results(device, provider):
    before = mst.stats().live_tensors
    model = mst.Model(scaler(), device=device, providers=provider)
    handle, result = model.get_outputs()[0], model.predict()[0]
    model.free()
    model.free()
    assert (mst.stats().live_tensors, result.tolist()) == (before + 1, [[0, 0]])
    for use in (handle.numpy, model.predict, model.get_inputs):
        with pytest.raises(mst.MSTensorError, match="freed"):
            use()


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda factor: model.predict([X, [factor]])[0].numpy().sum(), range(40))
    assert list(sums) == [15 * factor for factor in range(40)]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: model.predict(X), "2 inputs.*got 1"),
        (lambda model: model.predict({"x": X, "k": FACTOR}), r"\['x', 'factor'\], got \['x', 'k'\]"),
        (lambda model: model.predict([X.astype(float), FACTOR]), "float32 for the input 'x', got float64"),
        (lambda model: model.predict([X.T, FACTOR]), r"\('rows', 2\) for the input 'x', got \(2, 3\)"),
        (lambda model: model.resize(["x", "factor"], [(5, 2), (2,)]), r"\(1,\) for the input 'factor'"),
        (lambda model: model.resize(["x"], [(-1, 2)]), "0 or more"),
        (lambda model: model.resize(["y"], [(1, 2)]), "got 'y'"),
        (lambda model: model.resize(["x"], []), "got 0"),
    ],
)
def test_refusals_change_nothing(model, call, words):
    with pytest.raises(mst.MSTensorError, match=words):
        call(model)
    assert model.get_inputs()[0].shape == (1, 2)


@pytest.mark.parametrize(
    ("inputs", "kind"), [(([7], [1.0]), IndexError), (([-4], [1.0]), IndexError), (([0, 1], [1.0] * 3), ValueError)]
)
def test_a_bad_index_or_length_raises_alike_everywhere(device, provider, inputs, kind):
    text = "(int64[n] at, float[m] x) => (float[n] y) <float[3] t = {1, 2, 3}> { v = Gather(t, at)  y = Add(v, x) }"
    model = mst.Model(parsed(text), device=device, providers=provider)
    with pytest.raises(kind) as raised:
        model.predict(inputs)
    assert isinstance(raised.value, ValueError) and isinstance(raised.value, mst.MSTensorError)  # noqa: PT018
    assert model.predict([[-1, 0], [1.0]])[0].tolist() == [4, 2]


def test_an_error_of_onnx_runtime_names_the_shapes_and_the_node_but_no_source():
    model = mst.Model(parsed('(float[n] a, float[m] b) => (float[n] y) { ["sum"] y = Add(a, b) }'), providers=CPU)
    message = r"got the shapes \{'a': \(2,\), 'b': \(3,\)\}: Attempting to broadcast [^:]* 2 by 3, in Add 'sum'$"
    with pytest.raises(ValueError, match=message):
        model.predict([[1.0] * 2, [1.0] * 3])


@pytest.mark.parametrize(
    "op", ["GatherElements(t, at)", "GatherND(t, at)", "ScatterElements(t, at, u)", "ScatterND(t, at, u)"]
)
def test_every_op_that_indexes_raises_an_index_error(provider, op):
    text = f"(int64[1, 1] at) => (float[a, b] y) <float[2, 1] t = {{1, 2}}, float[1, 1] u = {{3}}> {{ y = {op} }}"
    with pytest.raises(IndexError):
        mst.Model(parsed(text), device="cpu", providers=provider).predict([[[7]]])


def test_an_input_with_a_default_may_be_given_by_name(provider):
    text = "(float[2] x, float[2] k) => (float[2] y) <float[2] k = {10, 20}> { y = Mul(x, k) }"
    model = mst.Model(parsed(text), providers=provider)
    assert list(model.input_shapes) == ["x"]
    assert model.predict({"x": [1.0, 2.0], "k": [3.0, 4.0]})[0].tolist() == [3, 8]
    assert model.predict({"x": [1.0, 2.0]})[0].tolist() == [10, 40]
    with pytest.raises(ValueError, match="expected the shape"):
        model.predict({"x": [1.0, 2.0], "k": [3.0]})
    with pytest.raises(ValueError, match=r"perhaps \['k'\]"):
        model.predict({"x": [1.0, 2.0], "c": [3.0, 4.0]})


def test_files(tmp_path, capfd):
    (path := tmp_path / "模型.onnx").write_bytes(scaler())
    assert mst.Model(path).predict([X, FACTOR])[0].shape == X.shape
    for name, content in [("a.onnx", b"no model"), ("empty.ms", b""), ("cut.ms", b"\x20\0\0\0MSL2")]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(mst.MSTensorError, match=name):
            mst.Model(tmp_path / name)
    with pytest.raises(OSError, match=r"No such file.*absent\.onnx"):
        mst.Model(tmp_path / "absent.onnx")
    assert capfd.readouterr().out == ""


def test_lists_of_strings_go_in_and_out():
    text = """(string[n] text, float[n] x) => (string[n] both, float[n] y) {
        both = StringConcat(text, text)  y = Neg(x)
    }"""
    model = mst.Model(parsed(text, opset=20))
    both, y = model.predict([["é", "模型"], [1.0, 2.0]])
    assert (both, y.tolist(), list(model.output_shapes)) == (["éé", "模型模型"], [-1, -2], ["both", "y"])
    assert model.predict({"text": np.array(["a"]), "x": [1.0]})[0] == ["aa"]
    for wrong in ([1, 2], mst.ones(2), [["a"], "b"]):
        with pytest.raises(TypeError, match="expected strings"):
            model.predict([wrong, [1.0, 2.0]])
    with pytest.raises(TypeError, match="takes strings"):
        model.predict()


def test_the_strings_of_a_single_input_need_no_list_around_them():
    model = mst.Model(parsed("(string[n] text) => (float[n] y) { y = Cast<to=1>(text) }"), warm_up={"text": [3]})
    for inputs, expected in [(["1", "2.5"], [1, 2.5]), ([["1", "2.5"]], [1, 2.5]), (["4"], [4])]:
        assert model.predict(inputs)[0].tolist() == expected


def test_the_models_own_tensors_pass_over_an_output_of_strings():
    model = mst.Model(parsed("(int64[n] x) => (string[n] text, int64[n] y) { text = Cast<to=8>(x)  y = Neg(x) }"))
    model.resize(["x"], [(2,)])
    model.get_inputs()[0].set_data([3, 4])
    assert [each.tolist() for each in model.predict()] == [[-3, -4]]
    assert model.predict(np.array([5]))[0] == ["5"]


def test_outputs_that_are_no_tensors_are_left_out():
    op = Graph()
    op("Softmax", "x", name="scores")
    model = onnx.load_from_string(op.model([("x", "float32", [1, 2])], [("scores", "float32", [1, 2])]))
    helper = onnx.helper
    model.graph.node.append(
        helper.make_node("ZipMap", ["scores"], ["map"], domain="ai.onnx.ml", classlabels_int64s=[3, 7])
    )
    scores = helper.make_map_type_proto(
        onnx.TensorProto.INT64, helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    )
    model.graph.output.insert(0, helper.make_value_info("map", helper.make_sequence_type_proto(scores)))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    (output,) = mst.Model(model.SerializeToString()).predict(np.zeros((1, 2), np.float32))
    assert (output.name, output.tolist()) == ("scores", [[0.5, 0.5]])
    with pytest.raises(ValueError, match=r"got \['map'\], which are neither"):
        mst.Model(model.SerializeToString(), outputs=["scores", "map"])
    del model.graph.output[1]
    with pytest.raises(TypeError, match="for 'map'"):
        mst.Model(model.SerializeToString())


@pytest.mark.parametrize(
    ("names", "expected"),
    [("abc", 123), ("cab", 231), ("xyz", 123), ("xbz", 123), ("aba", 123), ("bac", 213), ("bxc", None), ("bbb", 123)],
)
def test_a_tensor_with_an_inputs_name_goes_to_that_input(names, expected):
    op = Graph()
    op("Sum", op("Mul", "a", 100.0), op("Mul", "b", 10.0), "c", name="digits")
    model = mst.Model(op.model([(name, "float32", []) for name in "abc"], [("digits", "float32", [])]), device="cpu")
    inputs = [mst.tensor(float(value), name=name, device="cpu") for value, name in enumerate(names, 1)]
    if expected is None:
        with pytest.raises(ValueError, match=r"\['a', 'b', 'c'\].*got \['b', 'x', 'c'\]"):
            model.predict(inputs)
    else:
        assert model.predict(inputs)[0].item() == expected


def test_a_result_shares_no_memory_with_an_input_a_weight_or_another_result(provider):
    op = Graph()
    op("Identity", "x", name="same")
    op("Identity", "same", name="again")
    op("Identity", [5.0, 6.0], name="weight")
    ports = [(name, "float32", [2]) for name in ("x", "same", "again", "weight")]
    model, x = (
        mst.Model(op.model(ports[:1], ports), device="cpu", providers=provider),
        mst.tensor([1.0, 2.0], device="cpu"),
    )
    model.get_inputs()[0].set_data(x)
    for predict in (model.predict, lambda: model.predict(x)):
        for at in range(4):
            results = predict()
            results[at].set_data([0.0, 0.0])
            np.from_dlpack(results[at])[:] = 0
            expected = [[1, 2], [1, 2], [1, 2], [5, 6]]
            assert [each.tolist() for each in predict()] == expected
            expected[at] = [0, 0]
            assert [each.tolist() for each in results] == expected


@pytest.mark.parametrize(("provider", "threads"), [(CPU, 1), (CPU, 4), ("mstensor", 0)])
def test_a_forked_child_runs_the_model_and_exits(provider, threads, tmp_path):
    (path := tmp_path / "detector.onnx").write_bytes(detector("v8"))
    source = f"""
        import os, signal, sys
        import mstensor as mst
        model = mst.Model({str(path)!r}, device="cpu", threads={threads}, providers={provider!r})
        expected = model.predict()[0].tolist()
        if not (child := os.fork()):
            signal.alarm(60)
            is_same = model.predict()[0].tolist() == expected
            model.free()
            sys.exit(7 if is_same else 1)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(source) == "7\n"


def test_onnx_runtime_starts_without_its_telemetry(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nprint(os.environ.get('ORT_DISABLE_TELEMETRY'))\nget_available_providers = list\n"
    )
    source = """
        import os
        del os.environ["ORT_DISABLE_TELEMETRY"]
        from mstensor._models.providers import onnx_runtime
        onnx_runtime()
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
    """
    assert run_python(source, cwd=tmp_path) == "1\nNone\n"


def test_threads_do_not_spin_after_a_run():
    source = """
        import sys, time
        import mstensor as mst
        model = mst.Model(bytes.fromhex(sys.stdin.read()), device="cpu", threads=2)
        spent = []
        for _ in range(5):
            model.predict()
            start = time.process_time()
            time.sleep(0.05)
            spent.append(time.process_time() - start)
        print(sorted(spent)[2])
    """
    assert float(run_python(source, input=detector("v8").hex())) < 0.003


def test_a_port_that_the_host_has_no_room_for():
    dims = "16777216,16777216"
    text = f'<ir_version: 8, opset_import: ["" : 17]> f (float[{dims}] x) => (float[{dims}] y) {{ y = Neg(x) }}'
    with pytest.raises(mst.MSTensorError, match="expected room on the host for 'x'"):
        mst.Model(onnx.parser.parse_model(text).SerializeToString(), device="cpu")


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.copy, copy.deepcopy])
def test_an_open_model_is_not_pickled_or_copied(duplicate):
    with mst.Model(model_file("lenet"), device="cpu") as model, pytest.raises(TypeError, match="in each process"):
        duplicate(model)
