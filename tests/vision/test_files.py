import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from support import run_python

import mstensor as mst
from mstensor.vision import preprocess

# Four flat quarters, which JPEG keeps well and every turn or flip changes.
RGB = np.array([[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), (220, 220, 90)]], np.uint8).repeat(16, 0).repeat(32, 1)
GREY = RGB[:, :, 0]


def pixels(image):
    return preprocess(image, RGB.shape[:2], layout="NHWC", dtype=mst.uint8, device="cpu")[0].numpy()[0]


def assert_shows(image, expected, tolerance=0):
    np.testing.assert_allclose(pixels(image), np.broadcast_to(np.atleast_3d(expected), RGB.shape), 0, tolerance)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["turned.jpg", "turned.tiff"])
def test_exif_rotation_is_as_opencv_applies_it(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = RGB if orientation < 5 else RGB.transpose(1, 0, 2)
    Image.fromarray(stored).save(path := tmp_path / name, exif=exif, subsampling=0)
    assert_shows(path, cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)[:, :, ::-1], 2)


@pytest.mark.parametrize(
    ("name", "mode", "expected", "tolerance"),
    [
        ("cmyk.jpg", "CMYK", RGB, 3),
        ("grey.jpg", "L", GREY, 2),
        ("街道 é.png", "RGB", RGB, 0),
        ("alpha.png", "RGBA", RGB, 0),
        ("grey alpha.png", "LA", GREY, 0),
        ("a.bmp", "RGB", RGB, 0),
        ("a.tiff", "RGB", RGB, 0),
        ("a.gif", "RGB", RGB, 0),
    ],
)
def test_modes_and_formats(tmp_path, name, mode, expected, tolerance):
    Image.fromarray(expected).convert(mode).save(tmp_path / name)
    assert_shows(str(tmp_path / name), expected, tolerance)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0", b"Exif\0\0II*\0\xff\0\0\0"])
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_broken_exif_is_ignored(tmp_path, name, exif):
    Image.fromarray(RGB).save(tmp_path / name, exif=exif, subsampling=0, dpi=(72, 72))
    assert_shows(tmp_path / name, RGB, 3)


def test_palette_with_transparency(tmp_path):
    Image.fromarray(RGB).quantize(4).save(path := tmp_path / "palette.png", transparency=bytes([255, 128, 0, 255]))
    assert_shows(path, RGB)


@pytest.mark.parametrize(("name", "levels"), [("a.png", GREY), ("a.png", RGB), ("a.pgm", GREY), ("a.tiff", GREY)])
def test_16_bits(tmp_path, name, levels):
    cv2.imwrite(str(tmp_path / name), np.atleast_3d(levels)[:, :, ::-1].astype(np.uint16) * 257)
    assert_shows(tmp_path / name, levels)


def test_color_describes_only_arrays(tmp_path, device):
    Image.fromarray(RGB).save(path := tmp_path / "a.png")
    images = [path, Image.fromarray(RGB), RGB[:, :, ::-1].copy()]
    batch, _ = preprocess(images, RGB.shape[:2], color="bgr", layout="NHWC", dtype=mst.uint8, device=device)
    np.testing.assert_array_equal(batch.numpy(), [RGB] * 3)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9000, 12000, 60000])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, side):
    data = bytearray(cv2.imencode(".png", RGB)[1])
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (path := tmp_path / "huge.png").write_bytes(data)
    with pytest.raises(mst.MSTensorError, match=r"80,000,000 pixels.*huge\.png"):
        pixels(path)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "other data"),
        (b"<html>", "other data"),
        (cv2.imencode(".jpg", RGB)[1].tobytes()[:-60], "damaged"),
        (cv2.imencode(".png", RGB)[1].tobytes()[:80], "damaged"),
        (cv2.imencode(".tiff", GREY.astype(np.float32))[1].tobytes(), "16 bits a channel, got float32"),
        (None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, data, words):
    path = tmp_path / "bad.jpg"
    if data is not None:
        path.write_bytes(data)
    with pytest.raises(mst.MSTensorError, match=words) as caught:
        pixels(path)
    assert "bad.jpg" in str(caught.value)


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("cv2", "vision", lambda: pixels(RGB)),
        ("cv2", "vision", lambda: mst.vision.draw(RGB, [])),
        ("PIL.Image", "vision", lambda: pixels("a.jpg")),
    ],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, module, extra, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install 'mstensor\[{extra}\]'") as caught:
        call()
    assert isinstance(caught.value, mst.MSTensorError)


def test_a_missing_model_extra_gives_the_install_command(samples):
    program = """
        import sys, mstensor as mst
        sys.modules["onnxruntime"] = sys.modules["onnx"] = None
        try:
            mst.Model("detector.onnx")
        except ImportError as error:
            print(error)
    """
    assert "pip install 'mstensor[model]'" in run_python(program, cwd=samples)


def test_the_gpu_and_decoding_need_no_extra():
    program = """
import sys, numpy as np, mstensor as mst
mst.vision.preprocess(np.zeros((8, 8, 3), np.uint8), 8, device="gpu")
assert mst.vision.decode(np.ones((1, 5, 100), np.float32))[0]
assert not {"cv2", "PIL", "onnxruntime"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def encoded(array, kind, **options):
    Image.fromarray(array).save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview])
def test_an_upload_is_a_picture(wrap):
    assert_shows(wrap(encoded(RGB, "PNG")), RGB)
    with pytest.raises(mst.MSTensorError, match="other data in 6 bytes"):
        pixels(wrap(b"<html>"))


def test_an_open_file_is_a_picture_each_time():
    upload = io.BytesIO(encoded(RGB, "PNG"))
    for _ in range(2):
        assert_shows(upload, RGB)
    with pytest.raises(TypeError, match="opened as text"):
        pixels(io.StringIO())
    with pytest.raises(ValueError, match="a file's data as bytes"):
        pixels(np.frombuffer(upload.getvalue(), np.uint8))


@pytest.mark.parametrize("factor", [1, 257])
def test_32_bit_grey(factor):
    levels = GREY.astype(np.int32) * factor
    assert_shows(Image.fromarray(levels), GREY)
    assert_shows(encoded(levels, "TIFF"), GREY)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_a_dark_16_bit_picture_stays_dark(kind):
    assert_shows(encoded(GREY.astype(np.uint16), kind), 0 * GREY)


@pytest.mark.parametrize("levels", [GREY, GREY.astype(np.uint16) * 257])
def test_a_tiff_whose_zero_is_white(levels):
    black_is_zero, white_is_zero = (struct.pack("<HHIH", 262, 3, 1, value) for value in (1, 0))
    data = encoded(levels, "TIFF")
    assert data.count(black_is_zero) == 1
    assert_shows(data.replace(black_is_zero, white_is_zero), 255 - GREY)


def test_a_png_with_megabytes_of_xmp():
    (notes := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", "<x/>" * 500_000, zip=True)
    (exif := Image.Exif())[0x0112] = 3
    assert_shows(encoded(RGB[::-1, ::-1], "PNG", pnginfo=notes, exif=exif), RGB)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(options):
    data = encoded(np.random.default_rng(0).integers(0, 256, RGB.shape, np.uint8), "JPEG", **options)
    for missing in (1, 2):
        assert_shows(data[:-missing], pixels(data))
    for missing in range(6, 200):
        with pytest.raises(mst.MSTensorError, match="damaged"):
            pixels(data[:-missing])
