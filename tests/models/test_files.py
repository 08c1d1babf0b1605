"""ONNX files as users have them: with weights beside them, damaged, or not ONNX at all."""

import contextlib
import gc
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from models.onnx_models import parsed, perceptron
from models.recorded import model_file
from onnx import helper, numpy_helper
from support import run_python

import mstensor as mst
from mstensor._models import onnx_saving
from mstensor._models.skeleton import LARGE, skeleton

FILE, WEIGHTS = perceptron()
X = np.ones((1, 32), np.float32)
Y = np.tanh(X @ WEIGHTS["w1"] + WEIGHTS["b1"]) @ WEIGHTS["w2"]


@pytest.fixture(params=["CPUExecutionProvider", "mstensor"])
def opened(request):
    return lambda source, **options: mst.Model(source, device="cpu", providers=request.param, **options)


def assert_runs(model):
    np.testing.assert_allclose(model.predict(X)[0].numpy(), Y, atol=1e-5)


def with_weights_beside(folder, location="weights"):
    folder.mkdir(exist_ok=True)
    model = onnx.load_from_string(FILE)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_large_tensors_stay_in_the_file_wherever_they_are(opened, tmp_path):
    values = np.arange(LARGE, dtype=np.float32)
    text = f"""(bool flag) => (float[{LARGE}] y) {{
        c = Constant<value = float[1] {{0}}>()
        y = If(flag) <then_branch = a () => (float[{LARGE}] z) {{ z = Sum(inner, c, listed) }},
                      else_branch = b () => (float[{LARGE}] z) {{ z = Neg(c) }}>
    }}"""
    model = onnx.load_from_string(parsed(text))
    model.graph.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(values))
    model.graph.node[1].attribute[0].g.initializer.append(numpy_helper.from_array(values * 2, "inner"))
    model.graph.initializer.append(helper.make_tensor("listed", onnx.TensorProto.FLOAT, [LARGE], values * 4))
    (path := tmp_path / "model.onnx").write_bytes(file := model.SerializeToString())
    assert len(skeleton(memoryview(file))) < 1000
    opened(file).save(tmp_path / "again.onnx")
    for source in (file, path, tmp_path / "again.onnx"):
        np.testing.assert_array_equal(opened(source).predict(True)[0].numpy(), values * 7)


def test_a_graph_in_many_parts_leaves_all_its_weights_in_the_file():
    """As the translation of a Lite file has it."""
    part = onnx.ModelProto(graph=onnx.GraphProto(initializer=[numpy_helper.from_array(np.zeros(LARGE), "w")]))
    assert len(skeleton(memoryview(FILE + part.SerializeToString() * 100))) < 4 * LARGE


def test_weights_beside_the_model_are_found_and_saved_with_it(opened, tmp_path):
    path = with_weights_beside(tmp_path / "a")
    assert_runs(opened(path, outputs=["y"]))
    model = opened(path)
    (tmp_path / "a" / "weights").unlink()
    assert model.parameters()["b1"].tolist() == WEIGHTS["b1"].tolist()
    model.save(path)
    assert_runs(opened(path))


def test_bytes_never_take_the_working_folders_weights(opened, tmp_path, monkeypatch):
    path = with_weights_beside(tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="weights lie in 'weights', got only the model's bytes"):
        opened(path.read_bytes())


def test_weights_outside_the_models_folder_are_refused(opened, tmp_path):
    with_weights_beside(tmp_path)
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "link").symlink_to(tmp_path / "weights")
    for location in ("../weights", str(tmp_path / "weights"), "link"):
        (tmp_path / "a" / "weights").unlink(missing_ok=True)
        with pytest.raises(ValueError, match="inside the model's folder"):
            opened(with_weights_beside(tmp_path / "a", location))


def test_links_as_in_hugging_faces_cache(opened, tmp_path):
    blobs, snapshot = with_weights_beside(tmp_path / "blobs").parent, tmp_path / "snapshot"
    snapshot.mkdir()
    for name, blob in {"model.onnx": "1f", "weights": "2e"}.items():
        (snapshot / name).symlink_to((blobs / name).rename(blobs / blob))
    assert_runs(opened(snapshot / "model.onnx"))


def test_missing_or_short_weights(opened, tmp_path):
    path = with_weights_beside(tmp_path)
    (tmp_path / "weights").write_bytes(b"short")
    with pytest.raises(ValueError, match="ends after 5 bytes"):
        opened(path)
    (tmp_path / "weights").unlink()
    with pytest.raises(ValueError, match="weights', got no such file"):
        opened(path)


def test_a_file_that_is_written_over_changes_no_open_model(opened, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(FILE)
    model = opened(path)
    path.write_bytes(b"")
    assert_runs(model)
    with pytest.raises(ValueError, match="written since"):
        model.save(tmp_path / "copy.onnx")
    assert [each.name for each in tmp_path.iterdir()] == ["model.onnx"]


def test_weights_too_large_for_one_file_are_saved_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_saving, "MOST_INLINE", 1000)
    model, path = mst.Model(FILE, device="cpu"), tmp_path / "model.onnx"
    for factor in (2, 1):
        model.parameters()["w1"].set_data(WEIGHTS["w1"] * factor)
        model.save(path)
        assert len(list(tmp_path.iterdir())) == 2
    np.testing.assert_allclose(onnxruntime.InferenceSession(path).run(None, {"x": X})[0], Y, atol=1e-5)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    model, path = mst.Model(FILE, device="cpu"), tmp_path / "model.onnx"
    path.write_bytes(b"old")

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(onnx_saving, "MOST_INLINE", 1000)
    monkeypatch.setattr(type(path), "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert ([each.name for each in tmp_path.iterdir()], path.read_bytes()) == (["model.onnx"], b"old")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "a Git LFS pointer"),
        (b"\x1c\0\0\0TFL3\x14\0\x20\0" + bytes(40), "a TensorFlow Lite model"),
        (b"<!DOCTYPE html><html>", "a web page"),
        (b"", "an empty file"),
        (FILE[:-2000], "cut short"),
    ],
    ids=range(5),
)
def test_another_kind_of_file_is_named(content, words):
    with pytest.raises(ValueError, match=words):
        mst.Model(content)


def test_onnx_runtimes_own_format_still_runs(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(path := tmp_path / "model.ort"), 4
    onnxruntime.InferenceSession(FILE, options)
    for source in (path, path.read_bytes()):
        assert_runs(model := mst.Model(source, device="cpu"))
        with pytest.raises(ValueError, match="only ONNX Runtime can read"):
            model.parameters()


def test_a_damaged_graph_is_refused_or_runs(opened):
    """Any error must be one of ours."""
    file, random, refused = perceptron(width=1)[0], np.random.default_rng(0), 0
    for _ in range(150):
        damaged = bytearray(file)
        damaged[random.integers(len(file))] ^= 1 << random.integers(8)
        refused += 1
        with contextlib.suppress(mst.MSTensorError):
            opened(bytes(damaged), threads=1).predict(X)
            refused -= 1
    assert 30 < refused < 150


def test_both_back_ends_open_a_usual_file_without_the_slow_import_of_onnx(tmp_path):
    text = """(float[n] x, int64[1] k) => (float[n] y, int64[1] h) <int64 two = {2}> {
        s = ReduceL2(x)  y = Div(x, s)  h = Div(k, two)
    }"""
    (tmp_path / "model.onnx").write_bytes(parsed(text))
    source = """
        import sys
        import mstensor as mst
        model = mst.Model("model.onnx", device="cpu")
        print(model.predict([[3.0, 4.0], [6]])[1].tolist(), "onnx" in sys.modules)
        print(model.predict([[3.0, 4.0], [8]], parameters={})[1].tolist(), "onnx" in sys.modules)
        print(mst.Model("model.onnx", outputs=["h"]).predict([[3.0, 4.0], [10]])[0].tolist())  # This one imports it.
    """
    assert run_python(source, cwd=tmp_path) == "[3] False\n[4] False\n[5]\n"


def test_a_weight_of_a_type_that_we_lack_is_saved_in_that_type(tmp_path):
    narrow = np.array([1, 2], helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))
    model = mst.Model(parsed("(float[2] x) => (float[2] y) { wide = Cast<to=1>(w)  y = Mul(x, wide) }", w=narrow))
    model.parameters()["w"].set_data([3.0, 0.5])
    model.save(path := tmp_path / "model.onnx")
    assert onnxruntime.InferenceSession(path).run(None, {"x": np.float32([2, 2])})[0].tolist() == [6, 1]


def test_a_lite_files_translation_is_not_kept_beside_its_weights(opened):
    path = Path(model_file("lenet"))
    opened(path).free()  # It imports what is needed.
    tracemalloc.start()
    try:
        model = opened(path)
        gc.collect()
        large = [each.size for each in tracemalloc.take_snapshot().traces if each.size > path.stat().st_size * 0.9]
    finally:
        tracemalloc.stop()
    assert (large, len(model.input_shapes)) == ([], 1)


def test_a_text_that_is_too_long_is_told_the_models_length(opened):
    text = """(int64[b,n] input_ids, float[b,m,1] bias) => (float[b,n,1] y) {
        n = Shape<start=1>(input_ids) own = Slice(table, zero, n, one) w = Gather(words, input_ids)
        x = Add(w, own) y = Add(x, bias) }"""
    tables = {"table": np.ones((1, 4, 1), np.float32), "words": np.ones((2, 1), np.float32)}
    model = opened(parsed(text, **tables, zero=np.int64([0]), one=np.int64([1])))
    with pytest.raises(ValueError, match=r"at most the model's 4 tokens, got 6: .*max_length=4"):
        model.predict([np.ones((1, 6), np.int64), np.ones((1, 6, 1), np.float32)])
    with pytest.raises(ValueError, match="broadcast"):
        model.predict([np.ones((1, 4), np.int64), np.ones((1, 3, 1), np.float32)])
