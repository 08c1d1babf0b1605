import copy
import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mstensor as mst

EXPORTS = [np.asarray, np.from_dlpack]


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_there_and_back(device, dtype, export, shape):
    array = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    t = mst.from_dlpack(array, device=device)
    assert str(t.device).startswith(device)
    assert_array_equal(export(t), array, strict=True)


@pytest.mark.parametrize("export", EXPORTS)
def test_a_cpu_export_is_no_copy_and_outlives_the_tensor(export):
    t = mst.zeros(1 << 17, device="cpu")
    array = export(t)
    np.asarray(t)[0] = 5
    assert (array[0], t[0].item()) == (5, 5)
    t.free()
    mst.ones(1 << 17, device="cpu")
    assert array.sum() == 5


def test_a_cpu_import_is_no_copy_unless_it_must_be():
    array = np.arange(4)
    shared, copied, strided = mst.from_dlpack(array), mst.from_dlpack(array, copy=True), mst.from_dlpack(array[::2])
    array[0] = 9
    assert [each[0].item() for each in (shared, copied, strided)] == [9, 0, 0]
    with pytest.raises(BufferError, match="contiguous"):
        mst.from_dlpack(array[::2], copy=False)


def test_read_only_memory_stays_read_only():
    t = mst.from_dlpack(np.frombuffer(b"\x01", "u1"))
    assert not np.asarray(t).flags.writeable
    with pytest.raises(mst.MSTensorError, match="DLPack"):
        t.__dlpack__()  # The unversioned protocol cannot say "read-only".
    t.set_data([2])
    assert t.item() == 2


@pytest.mark.parametrize("export", EXPORTS)
def test_copy_is_honoured(export):
    t = mst.ones(1, device="cpu")
    assert not np.shares_memory(export(t, copy=True), export(t, copy=False))
    with pytest.raises(mst.MSTensorError, match="without a copy"):
        export(t.to("gpu"), copy=False)


@pytest.mark.parametrize("export_first", [True, False])
def test_a_write_through_an_export_reaches_no_graph_and_no_copy(export_first):
    t = mst.tensor([1.0, 2.0], device="cpu")
    array = np.asarray(t.flatten()) if export_first else None
    others = [copy.copy(t), t.evaluate(), t.to("cpu"), t[:].copy(), mst.parameter(t)]
    with mst.graph_mode():
        others.append(t * 1)
    (array if export_first else np.asarray(t))[0] = 9
    assert t.tolist() == [9, 2]
    assert [each.evaluate().tolist() for each in others] == [[1, 2]] * 6


def test_a_write_through_an_import_reaches_no_gradient():
    array = np.float32([3])

    def square_then_overwrite(x):
        result = x * x
        array[0] = 100
        return result

    assert mst.grad(square_then_overwrite)(mst.from_dlpack(array)).item() == 6


def test_sequences_and_numbers(device):
    t = mst.tensor([[1.5, 0.0], [-2.5, 4.0]], device=device)
    assert (len(t), [row.tolist() for row in t]) == (2, [[1.5, 0], [-2.5, 4]])
    assert (float(t[0, 0]), int(t[1, 0]), bool(t[0, 1]), bool(t[1, 1]), f"{t[0, 0]:.2f}") == (1.5, -2, 0, 1, "1.50")
    assert "abc"[mst.tensor(1, device=device)] == "b"
    assert mst.tensor(list(t)).tolist() == mst.tensor([list(row) for row in t]).tolist() == t.tolist()
    assert np.asarray(t, "f8").dtype == "f8"
    for call, argument in [(len, t[0, 0]), (iter, t[0, 0]), (bool, t), (float, t), (operator.index, t[0, 0])]:
        with pytest.raises(mst.MSTensorError):
            call(argument)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_is_independent(device, duplicate):
    t = mst.parameter(mst.tensor([1.0], device=device), "w")
    other = duplicate(t)
    t.set_data([2.0])
    t.free()
    assert (other.tolist(), other.name, other.requires_grad, str(other.device)[:3]) == ([1], "w", True, device)


@pytest.mark.parametrize(
    ("data", "dtype", "expected"),
    [
        ([1, 2.5], None, np.float32([1, 2.5])),
        ([1e19, -np.inf], None, np.float32([1e19, -np.inf])),
        ([0.1], "float64", np.float64([0.1])),
        ([1, 2**64 - 1], "uint64", np.array([1, 2**64 - 1], "u8")),
        ([2**70], "float32", np.float32([2**70])),
        ([], "int8", np.int8([])),
        (range(2), None, np.int64([0, 1])),
        (np.int64([0, 2**32 - 1]), "uint32", np.uint32([0, 2**32 - 1])),
        (np.float64([0.1]), "float16", np.float16([0.1])),
        (np.array([1], ">i2"), None, np.int16([1])),
    ],
)
def test_conversions_that_keep_the_meaning(device, data, dtype, expected):
    assert_array_equal(mst.tensor(data, dtype, device=device).numpy(), expected, strict=True)


@pytest.mark.parametrize(
    ("data", "dtype", "message"),
    [
        ([1.0], "int32", "astype"),
        ([2], "bool", "astype"),
        ([-1], "uint32", "got -1"),
        (np.int64([2**31]), "int32", "got 2147483648"),
        ([1, 2**63], None, "got 9223372036854775808"),
        ([1e5], "float16", "got 100000"),
        ([1.0, 10**400], None, "range of floats"),
        ([10**400], "float64", "within"),
        ([[1], [2, 3]], None, "equal length"),
        ([1, None], None, "NoneType"),
        ({1: 2}, None, "sequences or an array, got {1: 2}"),
        (iter([1]), "int8", "list_iterator"),
        ("12", None, "<U2"),
        ([1j], "float32", "complex"),
        (np.ma.masked_all(1), None, "mask"),
    ],
)
def test_conversions_that_would_lose_it(data, dtype, message):
    with pytest.raises(mst.MSTensorError, match=message):
        mst.tensor(data, dtype)


class OnCuda:
    """A producer that follows the standard for memory that the host cannot read."""

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        self.asked = dl_device, copy
        if dl_device != (1, 0) or copy is False:
            raise BufferError("the data is on cuda:0")
        return np.arange(3.0).__dlpack__(max_version=max_version)


@pytest.mark.parametrize("copy", [None, True])
def test_from_dlpack_asks_a_gpu_producer_for_host_memory(copy, device):
    tensor = mst.from_dlpack(producer := OnCuda(), copy=copy, device=device)
    assert (tensor.tolist(), tensor.device, producer.asked) == ([0, 1, 2], device, ((1, 0), copy))
    with pytest.raises(BufferError, match="cuda:0"):
        mst.from_dlpack(producer, copy=False, device=device)


def test_from_dlpack_copies_for_a_producer_of_the_older_protocol():
    class Older:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, stream=None):
            return array.__dlpack__()

    array = np.zeros(2)
    tensor = mst.from_dlpack(Older(), copy=True, device="cpu")
    array += 1
    assert tensor.tolist() == [0, 0]


@pytest.mark.parametrize(
    "write", [lambda x: np.copyto(x, 1), lambda x: np.fill_diagonal(x, 1), lambda x: np.concatenate([[[1]]], out=x)]
)
def test_numpy_writes_to_a_cpu_tensor_and_never_to_a_copy(write):
    write(x := mst.zeros((1, 1), device="cpu"))
    assert x.item() == 1
    with pytest.raises(ValueError, match="expected a cpu tensor"):
        write(x.to("gpu"))


def test_tensor_itself_has_every_public_member():
    assert {name for name in dir(mst.Tensor) if not name.startswith("_")} <= vars(mst.Tensor).keys()
    assert len(mst.Tensor.__mro__) == 3
