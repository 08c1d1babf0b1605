"""Turns what users pass as an image into pixels."""

import os
import struct
import sys
from typing import Any, TypeAlias

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._base.extras import require
from mstensor._io.paths import PathLike, as_path, file_errors
from mstensor._tensor.tensor import Tensor
from mstensor.vision._pixels import MAX_PIXELS, Nv12Frame, Pixels, check_size

ImageLike: TypeAlias = Array | Tensor | Nv12Frame | PathLike | Any

# Named, because Pillow would hand some other formats to an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
_ORIENTATION_TAG = 0x0112
_TURNS = dict(
    enumerate(
        ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"], 2
    )
)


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
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(image, pillow.Image):
        return _from_pillow(image)
    raise InvalidTypeError(
        f"expected an array, a tensor, a path, a Pillow image or an Nv12Frame, got {type(image).__name__}"
    )


def _from_array(array: Array, is_bgr: bool) -> Pixels:
    if array.dtype != np.uint8:
        raise InvalidTypeError(f"expected uint8 pixels, got {array.dtype}")
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        raise InvalidValueError(f"expected the shape (height, width) or (height, width, 1, 3 or 4), got {array.shape}")
    check_size(array.shape[1], array.shape[0])
    if array.shape[2] == 3 and array.strides[2] < 0:  # `bgr[..., ::-1]` is common, and slow to copy.
        return Pixels(array[:, :, ::-1], not is_bgr)
    return Pixels(array, is_bgr)


def _from_file(path: PathLike) -> Pixels:
    pillow = require("PIL.Image", "vision")
    with file_errors(path):
        file = as_path(path).open("rb")
    try:
        with file, pillow.open(file, formats=_FORMATS) as image:
            return _from_pillow(image)
    except MSTensorError as error:
        raise type(error)(f"{error} in '{path}'") from None
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
        raise InvalidValueError(f"expected a picture of 1 to {MAX_PIXELS:,} pixels, got more in '{path}'") from None
    except pillow.UnidentifiedImageError:
        raise InvalidValueError(f"expected a picture ({', '.join(_FORMATS)}), got other data in '{path}'") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow's decoders raise each of these.
        raise InvalidValueError(f"expected a whole picture, got a damaged one in '{path}': {error}") from error


def _from_pillow(image: Any) -> Pixels:
    check_size(*image.size)  # Only the header has been read so far.
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips wide grey levels where it should scale them.
        levels = np.asarray(image)
        if image.mode == "F" or levels.min() < 0 or levels.max() > 0xFFFF:
            raise InvalidValueError(f"expected 8 or 16 bits a channel, got {levels.dtype} pixels")
        return _from_array((levels >> 8).astype(np.uint8), False)
    if image.mode not in ("L", "RGB", "RGBA"):
        image = image.convert("RGBA")
    return _from_array(np.asarray(image), False)


def _upright(image: Any) -> Any:
    """Pillow's `exif_transpose` copies every picture, and fails on tags that it cannot write back."""
    image.load()  # This already turns a TIFF.
    try:
        turn = _TURNS.get(image.getexif().get(_ORIENTATION_TAG))
    except (SyntaxError, struct.error):  # Viewers too show a picture with broken EXIF data as it is stored.
        turn = None
    return image if turn is None else image.transpose(require("PIL.Image", "vision").Transpose[turn])
