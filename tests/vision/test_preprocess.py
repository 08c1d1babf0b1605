import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vision import recipes

import mstensor as mst
from mstensor.vision import Letterbox, Nv12Frame, preprocess

sides = st.integers(1, 90)


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def assert_matches(tensor, expected, tolerance=1.5):
    levels = tensor.numpy().astype(np.float64) * (1 if tensor.dtype == mst.uint8 else 255)
    levels = levels.transpose(0, 2, 3, 1) if tensor.layout == "NCHW" else levels
    assert levels.shape == np.shape(expected)
    assert np.abs(levels - expected).max() <= tolerance


def padded_nv12(packed, row_stride, height_stride, trailing=0):
    height, width = packed.shape[0] * 2 // 3, packed.shape[1]
    rows = noise(height_stride + height // 2, row_stride)
    rows[:height, :width], rows[height_stride:, :width] = packed[:height], packed[height:]
    return Nv12Frame(rows.tobytes() + bytes(trailing), width, height, row_stride, height_stride)


@pytest.mark.parametrize("shape", [(1080, 1700), (427, 640), (300, 170), (1280, 1280), (3, 9001)])
def test_noise_matches_the_recipe_in_one_kernel(device, shape):
    rgb = noise(*shape, 3)
    before = mst.stats()
    tensor, _ = preprocess(rgb, device=device)
    assert mst.stats().gpu_dispatches - before.gpu_dispatches == (device == "gpu")
    assert mst.stats().host_fallbacks == before.host_fallbacks
    assert (tensor.dtype, tensor.layout, str(tensor.device)[:3]) == (mst.float32, "NCHW", device)
    assert_matches(tensor, [recipes.letterbox(rgb)])


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("dtype", [mst.float32, mst.float16, mst.uint8])
@given(shapes=st.lists(st.tuples(sides, sides), min_size=1, max_size=3), size=st.tuples(sides, sides))
def test_any_batch_into_any_size(device, layout, dtype, shapes, size):
    images = [noise(*shape, 3) for shape in shapes]
    tensor, letterboxes = preprocess(images, size, layout=layout, dtype=dtype, device=device)
    assert (tensor.dtype, tensor.layout) == (dtype, layout)
    assert [(each.height, each.width) for each in letterboxes] == shapes
    assert_matches(tensor, [recipes.letterbox(each, *size) for each in images])


FORMS = {
    "bgr": lambda rgb: (rgb[:, :, ::-1].copy(), "bgr"),
    "reversed view of bgr": lambda rgb: (rgb[:, :, ::-1].copy()[:, :, ::-1], "rgb"),
    "rgba": lambda rgb: (np.dstack([rgb, noise(*rgb.shape[:2])]), "rgb"),
    "bgra": lambda rgb: (np.dstack([rgb[:, :, ::-1], noise(*rgb.shape[:2])]), "bgr"),
    "rgb of rgba": lambda rgb: (np.dstack([rgb, noise(*rgb.shape[:2])])[:, :, :3], "rgb"),
    "crop": lambda rgb: (np.pad(rgb, ((3, 4), (5, 6), (0, 0)))[3:-4, 5:-6], "rgb"),
    "every other": lambda rgb: (rgb.repeat(2, 0).repeat(2, 1)[::2, ::2], "rgb"),
    "flipped": lambda rgb: (rgb[::-1, ::-1].copy()[::-1, ::-1], "rgb"),
    "column major": lambda rgb: (np.asfortranarray(rgb), "rgb"),
    "read-only": lambda rgb: (np.frombuffer(rgb.tobytes(), np.uint8).reshape(rgb.shape), "rgb"),
    "tensor": lambda rgb: (mst.tensor(rgb, device="gpu"), "rgb"),
}


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("form", FORMS)
def test_arrays_of_any_order_and_stride(device, form, layout):
    rgb = noise(37, 53, 3)
    image, color = FORMS[form](rgb)
    assert_matches(
        preprocess(image, 32, color=color, layout=layout, device=device)[0], [recipes.letterbox(rgb, 32, 32)]
    )


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("shape", [(37, 53), (37, 53, 1), (1, 1)])
def test_grey(device, shape, layout):
    grey = noise(*shape)
    expected = recipes.letterbox(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), 64, 64)
    assert_matches(preprocess(grey, 64, layout=layout, device=device)[0], [expected])


def test_letterboxes_of_known_pictures():
    assert preprocess(noise(1080, 1920), device="cpu")[1] == Letterbox(1920, 1080, 1 / 3, 0, 140, 640, 360)
    assert preprocess(noise(427, 640), device="cpu")[1] == Letterbox(640, 427, 1, 0, 106, 640, 427)
    assert preprocess(noise(5, 16), 8, device="cpu")[1].scaled_height == 2  # 2.5 rounds to the even side.


@pytest.mark.parametrize(
    ("width", "height", "strides"), [(1920, 1080, (1984, 1088)), (1700, 1080, (2304, 1080)), (640, 480, (640, 480))]
)
def test_nv12_from_a_hardware_decoder(device, width, height, strides):
    packed = noise(height * 3 // 2, width)
    expected = recipes.letterbox(cv2.cvtColor(packed, cv2.COLOR_YUV2RGB_NV12))
    assert_matches(preprocess(padded_nv12(packed, *strides, 4096), device=device)[0], [expected], 2)


@given(half=st.tuples(sides, sides), spare=st.tuples(st.integers(0, 9), st.integers(0, 9)), size=sides)
def test_nv12_with_any_strides(device, half, spare, size):
    packed = noise(3 * half[0], 2 * half[1])
    frame = padded_nv12(packed, 2 * half[1] + spare[0], 2 * half[0] + spare[1])
    expected = recipes.letterbox(cv2.cvtColor(packed, cv2.COLOR_YUV2RGB_NV12), size, size)
    assert_matches(preprocess(frame, size, device=device)[0], [expected], 2)


def test_nv12_red(device):
    tensor, _ = preprocess(Nv12Frame(bytes([81] * 4 + [90, 240]), 2, 2), 4, dtype="uint8", device=device)
    assert_matches(tensor, np.broadcast_to([254, 0, 0], (1, 4, 4, 3)), 0)


@pytest.mark.parametrize("size", [96, 95])
def test_arrays_larger_than_a_binding(paged_gpu, size):
    images = [noise(180, 200 + each, 3) for each in range(12)]
    assert_matches(
        preprocess(images, size, device=paged_gpu)[0], [recipes.letterbox(each, size, size) for each in images]
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: preprocess(np.zeros((4, 4, 3), np.float32)), "uint8 pixels, got float32"),
        (lambda: preprocess(noise(3, 8, 8)), r"got \(3, 8, 8\)"),
        (lambda: preprocess(noise(0, 8, 3)), "got 8 by 0"),
        (lambda: preprocess(np.broadcast_to(np.uint8(0), (9000, 9000))), "80,000,000 pixels, got 9000 by 9000"),
        (lambda: preprocess(None), "got NoneType"),
        (lambda: preprocess([]), "at least one image"),
        (lambda: preprocess(noise(4, 4), 0), "from 1 to 5120, got 0"),
        (lambda: preprocess(noise(4, 4), (64, 5121)), "5121"),
        (lambda: preprocess(noise(4, 4), 64.0), "integers"),
        (lambda: preprocess(noise(4, 4), color="yuv"), "'yuv'"),
        (lambda: preprocess(noise(4, 4), layout="CHW"), "'CHW'"),
        (lambda: preprocess(noise(4, 4), dtype=mst.int32), "got int32"),
        (lambda: Nv12Frame(bytes(23), 4, 4), "at least 24 bytes.*got 23"),
        (lambda: Nv12Frame(bytes(99), 5, 4), "even"),
        (lambda: Nv12Frame(bytes(99), 4, 4, 2), r"at least 4 and 4, got \(2, 4\)"),
        (lambda: Nv12Frame(bytes(99), 4.0, 4), "integer"),
        (lambda: Nv12Frame("frame", 4, 4), "got str"),
        (lambda: Nv12Frame(np.zeros(24), 4, 4), "contiguous bytes"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(mst.MSTensorError, match=words):
        call()
