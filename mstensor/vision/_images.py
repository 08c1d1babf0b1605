"""Turns what users pass as an image into pixels."""

import io
import os
import sys
from typing import Any, TypeAlias

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.extras import require
from mstensor._io.paths import PathLike, as_path, file_errors
from mstensor._tensor.tensor import Tensor
from mstensor.vision._files import from_pillow, read_picture
from mstensor.vision._pixels import Nv12Frame, Pixels, check_size

ImageLike: TypeAlias = Array | Tensor | Nv12Frame | PathLike | bytes | Any


def as_picture(image: ImageLike, color: str = "rgb") -> Pixels | Nv12Frame:
    """The image in a form that can be sampled. `color` is the channel order of an array."""
    if color not in ("rgb", "bgr"):
        raise InvalidValueError(f"expected the color 'rgb' or 'bgr', got {color!r}")
    if isinstance(image, Pixels | Nv12Frame):
        return image
    if isinstance(image, np.ndarray | Tensor):
        return _from_array(image._host() if isinstance(image, Tensor) else image, color == "bgr")
    if isinstance(image, str | os.PathLike):
        return _from_file(image)
    if isinstance(image, bytes | bytearray | memoryview):
        return _from_array(read_picture(io.BytesIO(data := bytes(image)), f"{len(data)} bytes"), False)
    if isinstance(image, io.TextIOBase):
        raise InvalidTypeError("expected a file opened as binary, with 'rb', got one opened as text")
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(image, pillow.Image):
        return _from_array(from_pillow(image), False)
    if hasattr(image, "read") and hasattr(image, "seekable"):  # Web frameworks' uploads are no `io.IOBase`.
        return _from_array(read_picture(image, f"a {type(image).__name__}"), False)
    raise InvalidTypeError(
        "expected an array, a tensor, a path, a binary file or its bytes, a Pillow image or an Nv12Frame, "
        f"got {type(image).__name__}"
    )


def _from_array(array: Array, is_bgr: bool) -> Pixels:
    if array.dtype != np.uint8:
        raise InvalidTypeError(f"expected uint8 pixels, got {array.dtype}")
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        remedy = {1: ": pass a file's data as bytes", 4: ": pass a batch as a list"}.get(array.ndim, "")
        raise InvalidValueError(
            f"expected the shape (height, width) or (height, width, 1, 3 or 4), got {array.shape}{remedy}"
        )
    check_size(array.shape[1], array.shape[0])
    if array.shape[2] == 3 and array.strides[2] < 0:  # `bgr[..., ::-1]` is common, and slow to copy.
        return Pixels(array[:, :, ::-1], not is_bgr)
    return Pixels(array, is_bgr)


def _from_file(path: PathLike) -> Pixels:
    require("PIL.Image", "vision")
    with file_errors(path), as_path(path).open("rb") as file:
        return _from_array(read_picture(file, f"'{path}'"), False)
