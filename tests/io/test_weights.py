"""Weights files, against the safetensors library and NumPy."""

import contextlib
import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from support import DTYPES, assert_same_bits, random_bits, run_python

import mstensor as mst

ARRAYS = {
    **{f"layer.{dtype}/weight": random_bits((3, 5), dtype) for dtype in DTYPES},
    "scalar": np.array(7),
    "empty": np.zeros((0, 2), np.float32),
    "file": np.ones(1),
    "权重": np.ones(2, np.int8),
}
READERS = {"safetensors": safetensors.numpy.load_file, "npz": lambda path: dict(np.load(path))}
formats = pytest.mark.parametrize("suffix", READERS)


def safetensors_bytes(dtype, shape, data):
    header = json.dumps({"w": {"dtype": dtype, "shape": shape, "data_offsets": [0, len(data)]}}).encode()
    return len(header).to_bytes(8, "little") + header + data


@formats
def test_what_is_saved_opens_here_and_elsewhere(suffix, device, tmp_path):
    path = tmp_path / "new folder" / f"net.{suffix}"
    mst.save_weights(path, {name: mst.tensor(array, device=device) for name, array in ARRAYS.items()})
    theirs, ours = READERS[suffix](path), mst.load_weights(str(path), device=device)
    assert theirs.keys() == ours.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        assert (theirs[name].shape, theirs[name].dtype, theirs[name].tobytes()) == (
            array.shape,
            array.dtype,
            array.tobytes(),
        )
        assert (ours[name].device, ours[name].name) == (device, name)
        assert_same_bits(ours[name], array)
    assert [each.name for each in path.parent.iterdir()] == [path.name]
    mst.save_weights(path, {})
    assert mst.load_weights(path) == {}


def test_files_of_others_open_whatever_their_names(tmp_path):
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    safetensors.numpy.save_file({"a": matrix, "b": matrix.T.copy()}, tmp_path / "model.bin", {"format": "pt"})
    np.savez_compressed(tmp_path / "packed.npz", a=matrix.astype(">f4"), b=matrix.T)
    for name in "model.bin", "packed.npz":
        weights = mst.load_weights(tmp_path / name, device="cpu")
        (tmp_path / name).write_bytes(b"")
        assert_same_bits(weights["a"], matrix)
        assert_same_bits(weights["b"], matrix.T)


def test_every_bfloat16_widens_exactly(tmp_path):
    bits = np.arange(1 << 16, dtype=np.uint16)
    (tmp_path / "w").write_bytes(safetensors_bytes("BF16", [256, 256], bits.tobytes()))
    wide = mst.load_weights(tmp_path / "w", device="cpu")["w"].numpy()
    assert (wide.dtype, wide[0x3F, 0xC0], wide[0xFF, 0x80]) == (np.float32, 1.5, -np.inf)
    np.testing.assert_array_equal(wide.view(np.uint32).ravel(), bits.astype(np.uint32) * 65536)


@formats
def test_a_damaged_file_is_refused_by_name(suffix, tmp_path):
    path = tmp_path / f"net.{suffix}"
    mst.save_weights(path, {"w": mst.ones((20, 5), device="cpu")})
    whole = path.read_bytes()
    damaged = [whole[:length] for length in range(0, len(whole), 7)]
    # Only npz has a checksum, so only there can damage to the numbers be seen.
    damaged.append(whole.replace(b"\x80\x3f", b"\x80\x40", 1) if suffix == "npz" else whole.replace(b"20", b"21"))
    for data in damaged:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=f"cannot load .*net.{suffix}: .*expected") as caught:
            mst.load_weights(path, device="cpu")
        assert isinstance(caught.value, mst.MSTensorError)


def torch_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (torch_archive, "a PyTorch pickle, which is never loaded"),
        (lambda path: path.write_bytes(pickle.dumps({"w": [1.0] * 9})), "a pickle, which is never loaded"),
        (lambda path: np.savez(path, w=np.array([{}])), "'w': .* pickled Python objects"),
        (lambda path: path.write_text("version 1\noid sha256:0\n"), "a Git LFS pointer"),
        (lambda path: onnx.save(onnx.helper.make_model(onnx.GraphProto()), path, "protobuf"), "an ONNX model"),
        (lambda path: path.write_bytes(b"\x18\0\0\0MSL2" + bytes(40)), "a MindSpore Lite model"),
        (lambda path: path.write_bytes(b"\x1c\0\0\0TFL3" + bytes(40)), "a TensorFlow Lite model"),
        (lambda path: path.write_text("<!DOCTYPE html>"), "a web page"),
        (lambda path: path.write_text('{\n  "metadata": {}, "weight_map": {}}'), "the index of weights"),
        (lambda path: mst.save(path, mst.ones(2, device="cpu")), "open it with load"),
        (lambda path: path.write_bytes(safetensors_bytes("F8_E4M3", [1], b"0")), "'w': .* got F8_E4M3"),
        (lambda path: path.write_bytes(safetensors_bytes("U8", [1] * 9, b"0")), "at most 8 dimensions"),
        (lambda path: path.mkdir(), "expected a regular file"),
        (lambda path: None, "No such file"),
    ],
)
def test_other_files_are_named_for_what_they_are(write, message, tmp_path):
    write(tmp_path / "w.npz")
    with pytest.raises(mst.MSTensorError, match=message):
        mst.load_weights(tmp_path / "w.npz", device="cpu")


@formats
def test_a_failed_save_leaves_the_old_file(suffix, tmp_path):
    path, one = tmp_path / f"net.{suffix}", mst.ones(2, device="cpu")
    mst.save_weights(path, {"old": one})
    path.chmod(0o640)
    old = path.read_bytes()
    for weights in [one], {"a": one, "b": None}, {1: one}, {"a\0b": one}, {"__metadata__": one}:
        with pytest.raises(mst.MSTensorError, match=r"cannot save .*net.*expected"):
            mst.save_weights(path, weights)
    with pytest.raises(ValueError, match=r"ends in \.safetensors or \.npz"):
        mst.save_weights(tmp_path / "net.pt", {})
    full_disk = f"""
        import resource, mstensor as mst
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            mst.save_weights({str(path)!r}, {{"w": mst.ones(9000, device="cpu")}})
        except OSError as error:
            print(isinstance(error, mst.MSTensorError), error.filename)
    """
    assert run_python(full_disk).split() == ["True", str(path)]
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (old, [path])
    mst.save_weights(path, {"new": one})
    assert (list(mst.load_weights(path, device="cpu")), path.stat().st_mode & 0o777) == (["new"], 0o640)


def test_no_damaged_byte_of_an_npz_loses_a_tensor(tmp_path):
    weights = {"a": [1.0, 2.0], "b": [3.0]}
    mst.save_weights(path := tmp_path / "w.npz", {name: mst.tensor(each) for name, each in weights.items()})
    whole = path.read_bytes()
    for at, byte in enumerate(whole):
        path.write_bytes(whole[:at] + bytes([byte ^ 0x15]) + whole[at + 1 :])
        with contextlib.suppress(mst.MSTensorError):
            assert {name: each.tolist() for name, each in mst.load_weights(path).items()} == weights


def labelled_weights(device):
    matrix = mst.tensor([[0.5, -1.0, 0.25], [8.0, 2.0, 4.0]], device=device)
    return {
        "b": mst.quantize(matrix, [mst.QuantParam(8, 0, 0.25), mst.QuantParam(8, -100, 2.0)], axis=0),
        "a": mst.tensor(np.ones((1, 2, 2, 3), np.float16), layout="NHWC", device=device),
        "c": mst.quantize(matrix, mst.QuantParam(12, 3, 0.125)),
        "A": mst.ones(1, mst.float64, device=device),
    }


def assert_labelled(weights):
    assert list(weights) == ["b", "a", "c", "A"]
    for name in "b", "c":
        assert mst.dequantize(weights[name]).tolist() == [[0.5, -1.0, 0.25], [8.0, 2.0, 4.0]]
    assert (weights["c"].quant_params, weights["a"].layout) == ((mst.QuantParam(12, 3, 0.125),), "NHWC")


@formats
def test_order_layout_and_quantisation_are_kept(suffix, device, tmp_path):
    mst.save_weights(path := tmp_path / f"w.{suffix}", labelled_weights(device))
    assert_labelled(mst.load_weights(path, device=device))
    assert READERS[suffix](path)["b"].tolist() == [[2, -4, 1], [-96, -99, -98]]
    mst.save_weights(path, {name: mst.ones(2, device=device) for name in "bac"})
    assert list(mst.load_weights(path)) == ["b", "a", "c"]


@formats
def test_labels_of_format_1_keep_opening(suffix):
    assert_labelled(mst.load_weights(Path(__file__).with_name("stored") / f"labels-1.{suffix}", device="cpu"))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ('{"version": 2}', "format 1, got 2"),
        ("[", "damaged"),
        ('{"version": 1, "tensors": {"w": {"quantization": {}}}}', "damaged"),
        ('{"version": 1, "tensors": {"w": {"layout": "NHWC"}}}', "4 dimensions"),
    ],
)
def test_labels_that_do_not_fit_are_refused(labels, message, tmp_path):
    safetensors.numpy.save_file({"w": np.ones(2)}, tmp_path / "w", {"__mstensor__": labels})
    with pytest.raises(mst.MSTensorError, match=f"cannot load .*{message}"):
        mst.load_weights(tmp_path / "w", device="cpu")


def test_npy_refuses_to_drop_quantisation(tmp_path):
    with pytest.raises(TypeError, match=r"quant_params.*save_weights"):
        mst.save(tmp_path / "new" / "q.npy", labelled_weights("cpu")["b"])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["t.npy", "w.npz", "w.safetensors"])
def test_a_file_is_on_disk_before_it_takes_its_name(name, tmp_path, monkeypatch):
    path, one, synced = tmp_path / name, mst.ones(2, device="cpu"), []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    mst.save(path, one) if name == "t.npy" else mst.save_weights(path, {"w": one})
    assert synced[:2] == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


@pytest.mark.parametrize("name", ["w.npz", "w.safetensors"])
def test_a_frozen_weight_stays_frozen(name, tmp_path):
    weights = {"frozen": mst.ones(2), "free": mst.ones(2)}
    weights["frozen"].requires_grad = False
    mst.save_weights(tmp_path / name, weights)
    found = mst.grad(lambda w: (w["frozen"] * w["free"]).sum())(mst.load_weights(tmp_path / name))
    assert (found["frozen"].tolist(), found["free"].tolist()) == ([0, 0], [1, 1])


@pytest.mark.parametrize(
    ("save", "load"),
    [
        (mst.save, mst.load),
        (lambda path, w: mst.save_weights(path, {"w": w}), lambda path: mst.load_weights(path)["w"]),
    ],
)
def test_a_loss_may_save_a_checkpoint_but_not_compute_through_it(save, load, tmp_path):
    path, w = tmp_path / "w.npz", mst.tensor([1.0, 2.0])
    with pytest.raises(TypeError, match="lose its gradient"):
        mst.grad(lambda w: save(path, w * 2) or load(path).sum())(w)
    assert mst.grad(lambda w: save(path, w) or w.sum())(w).tolist() == [1, 1]
    assert mst.grad(lambda w: (w * load(path)).sum())(w).tolist() == [1, 2]


def test_pickling_does_not_cut_a_gradient():
    with pytest.raises(TypeError, match="stop_gradient"):
        mst.grad(lambda w: pickle.loads(pickle.dumps(w)).sum())(mst.ones(2))
