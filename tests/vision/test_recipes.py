"""The classifiers' ways of fitting, resizing and normalising, and the other kinds of NV12."""

import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import on_the_adapter
from vision import recipes
from vision.test_preprocess import FORMS, assert_matches, noise, sides

import mstensor as mst
from mstensor.vision import Letterbox, Nv12Frame, preprocess

filters = pytest.mark.parametrize(
    "how",
    [
        {"interpolation": name, "antialias": antialias}
        for name in ("bilinear", "bicubic")
        for antialias in (False, True)
    ],
    ids=lambda how: "-".join(map(str, how.values())),
)
WITHIN_TWO = 2.001


@filters
@given(shape=st.tuples(sides, sides), size=st.tuples(sides, sides))
def test_stretch(device, how, shape, size):
    rgb = noise(*shape, 3)
    with on_the_adapter(device):
        tensor, _ = preprocess(rgb, size, fit="stretch", device=device, **how)
    assert_matches(tensor, [recipes.resized(rgb, *size, **how)], WITHIN_TWO)


@filters
@given(shape=st.tuples(sides, sides), side=st.integers(1, 40), ratio=st.sampled_from([1, 0.95, 0.875, 0.3]))
def test_crop(device, how, shape, side, ratio):
    rgb = noise(*shape, 3)
    tensor, _ = preprocess(rgb, side, fit="crop", crop_ratio=ratio, device=device, **how)
    assert_matches(tensor, [recipes.centre_crop(rgb, side, ratio, **how)], WITHIN_TWO)


@filters
@pytest.mark.parametrize("shape", [(1080, 1920), (1333, 500), (40, 3001)])
def test_the_imagenet_crop_of_stark_noise(device, how, shape):
    rgb = noise(*shape, 3) // 128 * 255
    tensor, _ = preprocess(rgb, 224, fit="crop", crop_ratio=0.875, device=device, **how)
    assert_matches(tensor, [recipes.centre_crop(rgb, 224, 0.875, **how)], WITHIN_TWO)


@filters
def test_only_the_centre_of_a_long_strip_is_resized(device, how):
    strip = np.zeros((1, 60_000), np.uint8)
    strip[:, 29_990:30_010] = 200
    tensor, _ = preprocess(strip, 512, fit="crop", device=device, **how)  # The whole would take 16 GB.
    assert_matches(tensor, np.full((1, 512, 512, 3), 200), 0.01)


def test_a_filter_as_long_as_the_longest_side(device):
    for ramp in (row := np.linspace(0, 255, 65_000).round().astype(np.uint8)[None], row.T):
        tensor, _ = preprocess(ramp, 1, fit="stretch", antialias=True, device=device)
        assert_matches(tensor, np.full((1, 1, 1, 3), 127.5), WITHIN_TWO)


@pytest.mark.parametrize("form", [*FORMS, "grey"])
def test_every_form_of_array_can_be_filtered(device, form):
    rgb = noise(37, 53, 1).repeat(3, 2) if form == "grey" else noise(37, 53, 3)
    image, color = (rgb[:, :, 0], "rgb") if form == "grey" else FORMS[form](rgb)
    for antialias in (False, True):
        how = {"interpolation": "bicubic", "antialias": antialias}
        tensor, _ = preprocess(image, 16, color=color, layout="NHWC", fit="crop", device=device, **how)
        assert_matches(tensor, [recipes.centre_crop(rgb, 16, 1, **how)], WITHIN_TWO)


def test_filtering_arrays_larger_than_a_binding(paged_gpu):
    images = [noise(180, 200 + each, 3) for each in range(3)]
    tensor, _ = preprocess(images, 150, fit="crop", interpolation="bicubic", antialias=True, device=paged_gpu)
    assert_matches(tensor, [recipes.centre_crop(each, 150, 1) for each in images], WITHIN_TWO)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("dtype", [mst.float32, mst.float16])
@pytest.mark.parametrize("levels", [recipes.IMAGENET, {"mean": 0.5, "std": 0.5}, {"std": np.float32([1, 2, 4])}])
def test_mean_std_and_padding(device, layout, dtype, levels):
    rgb, padded = noise(30, 11, 3), np.full((30, 31, 3), (0, 127, 255))
    padded[:, 10:21] = rgb
    options = {"color": "bgr", "layout": layout, "dtype": dtype, "pad_value": (0, 127, 255), "device": device}
    for antialias in (False, True):
        found = preprocess(rgb[:, :, ::-1].copy(), (30, 31), antialias=antialias, **options, **levels)[0].numpy()[0]
        expected = (padded / 255 - levels.get("mean", 0)) / levels["std"]
        found = found.transpose(1, 2, 0) if layout == "NCHW" else found
        np.testing.assert_allclose(found, expected, atol=1e-6 if dtype == mst.float32 else 2e-3)


def test_black_padding_in_bytes(device):
    tensor, _ = preprocess(np.full((1, 3), 9, np.uint8), 3, dtype=mst.uint8, pad_value=0, device=device)
    assert tensor.tolist() == [[[[0] * 3, [9] * 3, [0] * 3]] * 3]


def test_where_known_pictures_lie():
    def box(size, **options):
        return preprocess(noise(1080, 1920), size, device="cpu", **options)[1]

    assert box(224, fit="crop", crop_ratio=0.875) == Letterbox(
        1920, 1080, (455 / 1920, 256 / 1080), -116, -16, 455, 256
    )
    assert box((128, 64), fit="crop") == Letterbox(1920, 1080, (228 / 1920, 128 / 1080), -82, 0, 228, 128)
    assert box(640, fit="stretch") == Letterbox(1920, 1080, (1 / 3, 640 / 1080), 0, 0, 640, 640)
    assert dataclasses.astuple(box(640))[:7] == (1920, 1080, 1 / 3, 0, 140, 640, 360)


# The equations from R, G and B to Y, U and V as ITU-R BT.601 and BT.709 give them, to be inverted by NumPy.
ENCODINGS = {
    "bt601": [(0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312)],
    "bt709": [(0.2126, 0.7152, 0.0722), (-0.114572, -0.385428, 0.5), (0.5, -0.454153, -0.045847)],
}


@pytest.mark.parametrize(("matrix", "full_range"), [("bt601", True), ("bt709", False), ("bt709", True)])
@pytest.mark.parametrize("stride", [64, 71])
def test_nv12_by_the_standards(device, matrix, full_range, stride):
    rows = noise(72, stride)
    chroma = rows[48:, :64].reshape(24, 32, 2).repeat(2, 0).repeat(2, 1)
    zeros, ranges = ((0, 128, 128), 255) if full_range else ((16, 128, 128), (219, 224, 224))
    yuv = (np.dstack([rows[:48, :64], chroma]).astype(float) - zeros) / ranges
    rgb = (255 * yuv @ np.linalg.inv(ENCODINGS[matrix]).T).clip(0, 255)
    frame = Nv12Frame(rows, 64, 48, stride, matrix=matrix, full_range=full_range)
    assert_matches(preprocess(frame, (48, 64), device=device)[0], [rgb], 1)
    tensor, _ = preprocess(frame, 20, fit="crop", interpolation="bicubic", antialias=True, device=device)
    assert_matches(tensor, [recipes.centre_crop(rgb.round().astype(np.uint8), 20, 1)], WITHIN_TWO)


def test_full_range_bt601_is_opencvs_ycrcb(device):
    frame = Nv12Frame(bytes([76] * 4 + [85, 255]), 2, 2, full_range=True)
    expected = cv2.cvtColor(np.full((2, 2, 3), (76, 255, 85), np.uint8), cv2.COLOR_YCrCb2RGB)
    assert_matches(preprocess(frame, 2, device=device)[0], [expected], 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fit": "pad"}, "'pad'"),
        ({"crop_ratio": 0.9}, "expected fit='crop'"),
        ({"fit": "crop", "crop_ratio": 87.5}, "to 1, got 87.5"),
        ({"fit": "crop", "crop_ratio": 0}, "to 1, got 0"),
        ({"interpolation": "lanczos"}, "'lanczos'"),
        ({"mean": (123.675, 116.28, 103.53)}, "by 255"),
        ({"std": 255}, "by 255"),
        ({"mean": (0.5, 0.5)}, "or three"),
        ({"mean": "imagenet"}, "or three"),
        ({"std": float("nan")}, "finite"),
        ({"std": 0}, "above 0"),
        ({"mean": 0.5, "dtype": mst.uint8}, "got uint8"),
        ({"pad_value": 0.5}, "whole levels"),
        ({"pad_value": 256}, "whole levels"),
        ({"antialias": True}, "at most 65,000 .* got 65001 by 1"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(mst.MSTensorError, match=words):
        preprocess(noise(1, 65_001), 8, device="cpu", **options)


def test_a_mean_shaped_for_broadcasting():
    means = np.array([0.1, 0.2, 0.3])
    tensor, _ = preprocess(np.zeros((2, 2), np.uint8), 2, mean=means.reshape(3, 1, 1), device="cpu")
    np.testing.assert_allclose(tensor.numpy()[0, :, 0, 0], -means, rtol=1e-6)


def test_an_unknown_matrix():
    with pytest.raises(ValueError, match="'bt2020'"):
        Nv12Frame(bytes(6), 2, 2, matrix="bt2020")
