"""Making, reading, writing, viewing and freeing."""

import asyncio
import gc
import sys

import numpy as np
import pytest
from support import DTYPES, assert_same_bits, counting, random_bits, run_python

import mstensor as mst


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (7,), (2, 1, 2, 1, 2, 1, 2, 3), (300_001,)])
def test_bits_survive_the_round_trip(shape, dtype, device):
    array = random_bits(shape, dtype)
    tensor = mst.tensor(array, device=device)
    assert (tensor.shape, tensor.ndim, tensor.size, tensor.nbytes) == (shape, array.ndim, array.size, array.nbytes)
    assert tensor.dtype is getattr(mst, dtype)
    assert tensor.get_byte_data() == array.tobytes()
    assert_same_bits(tensor.to("gpu").to("cpu"), array)


def test_transfers_of_several_staging_buffers(any_form):
    array = random_bits((2 * (16 << 20) + 3,), "uint8")
    assert_same_bits(mst.tensor(array, device=any_form), array)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda a: a[::2, 1::3],
        lambda a: a[::-1, ::-1],
        np.transpose,
        lambda a: a.astype(">i4"),
        lambda a: a.astype(">f8").T,
    ],
)
def test_input_in_any_order_is_copied(arrange, device):
    source = arrange(np.arange(48, dtype=np.int16).reshape(6, 8))
    expected = source.tolist()
    tensor = mst.tensor(source, device=device)
    source[...] = 0
    tensor.numpy()[...] = 0
    assert tensor.tolist() == expected


def test_create_tensor_and_the_typed_getters(device):
    halves = mst.create_tensor("h", mst.float16, [2, 1], np.array([0.5, 2], "e").tobytes(), device=device)
    assert (halves.name, halves.get_float_data().dtype, halves.get_float_data().tolist()) == ("h", "f", [0.5, 2])
    assert mst.create_tensor("i", 31, (1,), b"\1\1\1\1", device=device).get_int_data().tolist() == [0x01010101]
    longs = mst.create_tensor("l", [[2**53 + 1], [-1]], device=device)
    assert longs.get_long_data().tolist() == [2**53 + 1, -1]
    with pytest.raises(TypeError, match="get_int_data expected a tensor of int32, got int64"):
        longs.get_int_data()
    with pytest.raises(ValueError, match=r"expected 8 bytes .* got 4"):
        mst.create_tensor("t", mst.float32, [2], bytes(4), device=device)


def test_set_data_takes_elements_bytes_and_tensors(device):
    tensor = mst.empty((2, 2), device=device)
    values = np.arange(4, dtype="f").reshape(2, 2)
    for shift, form in enumerate(
        [np.ravel, np.ndarray.tobytes, np.ndarray.tolist, lambda a: mst.tensor(a, device="gpu")]
    ):
        tensor.set_data(form(values + shift))
        assert_same_bits(tensor, values + shift)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.zeros(5, "f"), ValueError, "expected 6 elements.* got 5"),
        (np.zeros((3, 2), "f"), ValueError, r"\(2, 3\).*\(3, 2\)"),
        (bytes(23), ValueError, "expected 24 bytes.* got 23"),
        (np.zeros(6, "i"), TypeError, "float32.*int32"),
        (None, TypeError, "expected"),
    ],
)
def test_a_refused_write_leaves_the_data(data, error, message, device):
    values = np.arange(6, dtype="f").reshape(2, 3)
    tensor = mst.tensor(values, device=device)
    with pytest.raises(error, match=message):
        tensor.set_data(data)
    assert_same_bits(tensor, values)


def test_numpy_into_the_callers_array(device):
    tensor, out = mst.tensor([[1.0, 2.0], [3.0, 4.0]], device=device), np.zeros((2, 4), "f")
    tensor.numpy(out=out[:, ::2])
    assert out.tolist() == [[1, 0, 2, 0], [3, 0, 4, 0]]
    with pytest.raises(ValueError, match=r"shape \(2, 2\), got \(2, 4\)"):
        tensor.numpy(out=out)
    with pytest.raises(TypeError, match="float32 array, got float64"):
        tensor.numpy(out=np.zeros((2, 2)))


def test_download_gives_the_value_at_the_call(device):
    tensor = mst.tensor([1.0, 2.0], device=device)
    pending = tensor.download()
    tensor.free()
    assert asyncio.run(pending).tolist() == [1, 2]


def test_views_share_their_owners_value(device):
    owner = mst.tensor([1, 2, 3, 4], device=device)
    with counting() as growth:
        square = owner.reshape([2, -1])
        flat = square.flatten()
    assert (growth.live_bytes, growth.gpu_dispatches) == (0, 0)
    square.set_data([[5, 6], [7, 8]])
    assert owner.tolist() == flat.tolist() == [5, 6, 7, 8]
    square.free()
    owner.set_data([0, 1, 0, 1])
    assert flat.tolist() == [0, 1, 0, 1]
    owner.free()
    with pytest.raises(ValueError, match="view of one that was freed"):
        flat.numpy()


def test_a_view_outlives_a_collected_owner(device):
    view = mst.tensor([1, 2], device=device).reshape(2, 1)
    gc.collect()
    assert view.tolist() == [[1], [2]]


def test_set_shape_cuts_or_fills_with_zeros(device):
    tensor = mst.tensor([1, 2, 3, 4], device=device)
    view = tensor.flatten()
    tensor.set_shape((2, 2))
    assert (tensor.tolist(), view.tolist()) == ([[1, 2], [3, 4]], [1, 2, 3, 4])
    tensor.set_shape(3)
    tensor.set_shape(5)
    assert tensor.tolist() == [1, 2, 3, 0, 0]
    with pytest.raises(ValueError, match="resized"):
        view.numpy()


def test_a_freed_tensor_says_so(device):
    with mst.tensor([1.0], name="input", device=device) as tensor:
        pass
    tensor.free()
    for use in (tensor.numpy, tensor.flatten, lambda: tensor + 1, lambda: tensor.set_data([1.0]), lambda: tensor.shape):
        with pytest.raises(mst.MSTensorError, match="'input' was freed"):
            use()


def test_stats_count_live_tensors(device):
    gc.collect()
    with counting() as growth:
        freed, dropped, _kept = (mst.empty(size, device=device) for size in (10, 20, 30))
        freed.free()
        del dropped
    assert (growth.live_tensors, growth.live_bytes) == (1, 120)


def test_handles_are_never_reused(device):
    assert len({mst.empty(1, device=device).handle for _ in range(50)}) == 50


@pytest.mark.parametrize(
    ("shape", "message"),
    [((1,) * 9, "at most 8 dimensions"), ((2, -1), "0 or more"), ((2**40, 2**40), f"at most {sys.maxsize} bytes")],
)
def test_impossible_shapes_are_refused(shape, message, device):
    with pytest.raises(ValueError, match=message):
        mst.empty(shape, device=device)


@pytest.mark.parametrize("shape", [(5,), (-1, 4), (-1, -1), (-2, -3)])
def test_reshape_keeps_the_count(shape, device):
    with pytest.raises(ValueError, match="expected"):
        mst.empty((2, 3), device=device).reshape(shape)


@pytest.mark.parametrize("dtype", [0, 45, "datetime64", "floaty", str])
def test_unknown_dtypes_are_refused(dtype):
    with pytest.raises(TypeError, match="expected"):
        mst.empty(1, dtype, device="cpu")


def test_importing_and_using_the_cpu_starts_neither_a_jvm_nor_an_adapter():
    program = """
        import sys, mstensor
        mstensor.tensor([1.0], device="cpu") + 1
        print(sorted({"wgpu", "jpype", "cv2", "onnxruntime"} & set(sys.modules)))
    """
    assert run_python(program).strip() == "[]"
