"""Ops that move elements keep their bits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import DTYPES, assert_same_bits, on_the_adapter, random_bits, small_numbers

import mstensor as mst

ONE_OF_EACH_WIDTH = ["int8", "float16", "float32", "float64"]
SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)


def both(shape, dtype, device, seed=0):
    array = random_bits(shape, dtype, seed)
    return array, mst.tensor(array, device=device)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
@given(shape=SHAPES, data=st.data())
def test_indexing_and_permuting(dtype, device, shape, data):
    array, tensor = both(shape, dtype, device)
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True, max_dims=6))
    assert_same_bits(tensor[key], np.asarray(array[key]))
    axes = data.draw(st.permutations(range(len(shape))))
    assert_same_bits(mst.permute_dims(tensor, axes), array.transpose(axes))


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
@given(shape=SHAPES.filter(len), data=st.data())
def test_joining_and_taking(dtype, device, shape, data):
    axis = data.draw(st.integers(0, len(shape) - 1))
    lengths = data.draw(st.lists(st.integers(0, 5), min_size=1, max_size=3))
    shapes = [(*shape[:axis], length, *shape[axis + 1 :]) for length in lengths]
    arrays, tensors = zip(*(both(each, dtype, device, seed) for seed, each in enumerate(shapes)), strict=True)
    assert_same_bits(mst.concat(tensors, axis=axis), np.concatenate(arrays, axis))
    assert_same_bits(mst.concat(tensors, axis=None), np.concatenate(arrays, None))
    assert_same_bits(mst.stack([tensors[0]] * 2, axis=-1 - axis), np.stack([arrays[0]] * 2, -1 - axis))
    if lengths[0]:
        where = hnp.arrays(
            "int32", hnp.array_shapes(min_dims=0, max_dims=2), elements=st.integers(-lengths[0], lengths[0] - 1)
        )
        indices = data.draw(where)
        taken = mst.take(tensors[0], mst.tensor(indices, device=device), axis=axis)
        assert_same_bits(taken, np.asarray(np.take(arrays[0], indices, axis)))


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_large_moves_in_every_form(dtype, any_form):
    array, tensor = both((3, 151, 161) if dtype == "uint8" else (3, 71, 81), dtype, any_form)
    with on_the_adapter(any_form):
        assert_same_bits(mst.permute_dims(tensor, (2, 1, 0)), array.T)
        assert_same_bits(tensor[::-1, 1:, ::-2], array[::-1, 1:, ::-2])
        assert_same_bits(mst.concat([tensor, tensor], axis=2), np.concatenate([array, array], 2))
        assert_same_bits(mst.take(tensor, [2, 0, 2], axis=0), array[[2, 0, 2]])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(2, 3, 5, 7), (1, 3, 200, 201)])
def test_convert_layout(shape, dtype, device):
    array, tensor = both(shape, dtype, device)
    with on_the_adapter(device):
        converted = tensor.convert_layout("NHWC")
    assert (tensor.layout, converted.layout) == ("NCHW", "NHWC")
    assert_same_bits(converted, array.transpose(0, 2, 3, 1))
    assert_same_bits(converted.convert_layout(mst.Format.NCHW), array)


def test_the_layout_follows_results_whose_axes_keep_their_order(device):
    image = mst.tensor(np.ones((1, 2, 2, 3), "uint8"), layout="NHWC", device=device)
    assert (1 - image.astype("float32") / 255).to("cpu").layout == "NHWC"
    batch = mst.take(mst.concat([image, +image]), [1, 0], axis=0)
    assert mst.mean(mst.softmax(mst.tensor(batch[:1])), axis=1, keepdims=True).layout == "NHWC"
    planes = mst.permute_dims(image, (0, 3, 1, 2))
    assert (planes.layout, mst.permute_dims(planes, (0, 2, 3, 1)).layout) == ("NCHW", "NHWC")
    assert image.flatten().layout is None


def test_convert_layout_needs_four_dimensions_and_a_known_layout(device):
    with pytest.raises(ValueError, match=r"4 dimensions .* got shape \(2, 3\)"):
        mst.empty((2, 3), device=device).convert_layout("NHWC")
    with pytest.raises(ValueError, match="'NCHW' or 'NHWC', got 'CHWN'"):
        mst.empty((1, 1, 1, 1), device=device).convert_layout("CHWN")


def test_unit_axes_and_broadcast_to(device):
    array = small_numbers((1, 3, 1))
    tensor = mst.tensor(array, device=device)
    assert_same_bits(mst.squeeze(tensor), array.squeeze())
    assert_same_bits(mst.squeeze(tensor, axis=-1), array.squeeze(-1))
    assert_same_bits(mst.expand_dims(tensor, axis=(-1, 1)), np.expand_dims(array, (-1, 1)))
    assert_same_bits(mst.broadcast_to(tensor, (2, 2, 3, 5)), np.broadcast_to(array, (2, 2, 3, 5)))


@pytest.mark.parametrize(
    "derive",
    [
        lambda t: t[...].copy(),
        lambda t: +t,
        lambda t: t.astype(t.dtype),
        lambda t: t.to(t.device),
        mst.evaluate,
    ],
)
def test_results_that_need_no_copy_are_still_independent(derive, device):
    tensor = mst.tensor([1.0, 2.0], device=device)
    result = derive(tensor)
    np.asarray(tensor)[0] = 7
    np.asarray(result)[..., 1] = 8
    assert tensor.tolist()[1] == 2
    tensor.free()
    assert result.flatten().tolist()[0] == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t[2], IndexError, "from -2 to 1 on axis 0, got 2"),
        (lambda t: t[0, 0, 0], IndexError, "at most 2 indices"),
        (lambda t: t[..., ...], IndexError, "at most one"),
        (lambda t: t[::0], ValueError, "step"),
        (lambda t: t[0.0], TypeError, "got float"),
        (lambda t: t[np.array(1.0)], TypeError, "integers or bools"),
        (lambda t: mst.take(t[:0], [0], axis=0), IndexError, "elements along axis 0"),
        (lambda t: mst.concat(None), TypeError, "list or tuple"),
        (lambda t: t[True], TypeError, "got bool"),
        (lambda t: t[(None,) * 7], ValueError, "at most 8 dimensions"),
        (lambda t: mst.take(t, [3], axis=1), IndexError, "from -3 to 2, got 3"),
        (lambda t: mst.take(t, [0.5]), TypeError, "integer indices"),
        (lambda t: mst.squeeze(t, 0), ValueError, "length 1"),
        (lambda t: mst.permute_dims(t, (0,)), ValueError, "all the axes"),
        (lambda t: mst.broadcast_to(t, (3,)), ValueError, "broadcasts to"),
        (lambda t: mst.stack([t, t[0]]), ValueError, "equal shapes"),
        (lambda t: mst.concat([]), ValueError, "at least one"),
    ],
)
def test_refusals(call, error, message, device):
    with pytest.raises(error, match=message) as caught:
        call(mst.empty((2, 3), device=device))
    assert isinstance(caught.value, mst.MSTensorError)


@pytest.mark.parametrize("k", range(-4, 6))
def test_eye_on_any_diagonal(k, device):
    assert_same_bits(mst.eye(3, 4, dtype=None, k=k, device=device), np.eye(3, 4, k, "f"))
