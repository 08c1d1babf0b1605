"""Decodes picture files with Pillow."""

import io
import struct
from contextlib import suppress
from typing import IO, Any

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError, MSTensorError
from mstensor._base.extras import require
from mstensor.vision._pixels import MAX_PIXELS, check_size

# Named, because Pillow would hand some other formats to an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
_DECODER_ERRORS = OSError, ValueError, SyntaxError, EOFError  # Pillow's decoders raise each of these.
_BITS_TAG, _PHOTOMETRIC_TAG, _ORIENTATION_TAG = 0x0102, 0x0106, 0x0112
_WHITE_IS_ZERO = 0
_TURNS = dict(
    enumerate(
        ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"], 2
    )
)
_QUARTER_TURNS = (5, 6, 7, 8)
_PNG_START, _JPEG_START, _JPEG_END = b"\x89PNG\r\n\x1a\n", b"\xff\xd8", b"\xff\xd9"
_PNG_NOTES = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
# Two endings that a decoder would make different pixels of, whichever of the eight restart markers it waits for.
_JPEG_FILLERS = [
    b"".join(bytes([*range(first, first + 64), 0xFF, 0xD0 + (restart + nth) % 8]) for nth in range(9))
    for first, restart in ((0x49, 0), (0xB6, 4))
]


def read_picture(file: IO[bytes], where: str) -> Array:
    """The upright picture's bytes. `where` names the file in an error."""
    pillow = require("PIL.Image", "vision")
    try:
        return _decoded_or_mended(file if file.seekable() else io.BytesIO(file.read()))
    except MSTensorError as error:
        raise type(error)(f"{error} in {where}") from None
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
        raise InvalidValueError(f"expected a picture of 1 to {MAX_PIXELS:,} pixels, got more in {where}") from None
    except pillow.UnidentifiedImageError:
        raise InvalidValueError(f"expected a picture ({', '.join(_FORMATS)}), got other data in {where}") from None
    except _DECODER_ERRORS as error:
        raise InvalidValueError(f"expected a whole picture, got a damaged one in {where}: {error}") from error


def from_pillow(image: Any) -> Array:
    """The upright picture as grey, RGB or RGBA bytes."""
    check_size(*image.size)  # Only the header has been read so far.
    tags = dict(getattr(image, "tag_v2", {}))
    has_16_bits = image.mode.startswith("I;16") or image.format in ("PNG", "PPM")
    image = _upright(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips wide grey levels where it should scale them.
        bits = tags.get(_BITS_TAG, (16 if has_16_bits else 32,))[0]
        grey = narrowed_grey(np.asarray(image), bits)
        return ~grey if tags.get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO else grey
    return np.asarray(image if image.mode in ("L", "RGB", "RGBA") else image.convert("RGBA"))


def narrowed_grey(levels: Array, bits: int) -> Array:
    """Levels of more than 8 bits as bytes. Nobody fills 32 bits, so those have 8 or 16, whichever holds them."""
    low, high = levels.min(), levels.max()
    if levels.dtype.kind == "f" or low < 0 or high > 0xFFFF:
        raise InvalidValueError(f"expected 8 or 16 bits a channel, got {levels.dtype} pixels from {low} to {high}")
    if bits > 16:
        bits = 16 if high > 0xFF else 8
    return (levels >> bits - 8).astype(np.uint8)


def read_size(file: IO[bytes], where: str) -> tuple[int, int]:
    """The upright picture's width and height. A JPEG tells them in its header."""
    pillow = require("PIL.Image", "vision")
    with suppress(*_DECODER_ERRORS, struct.error, pillow.DecompressionBombError, pillow.DecompressionBombWarning):
        image = pillow.open(file, formats=["JPEG"])
        check_size(*image.size)
        is_turned = image.getexif().get(_ORIENTATION_TAG) in _QUARTER_TURNS
        return (image.height, image.width) if is_turned else (image.width, image.height)
    height, width = read_picture(file, where).shape[:2]  # This also names the cause of an error.
    return width, height


def _decoded(file: IO[bytes]) -> Array:
    with require("PIL.Image", "vision").open(file, formats=_FORMATS) as image:
        return from_pillow(image)


def _decoded_or_mended(file: IO[bytes]) -> Array:
    """Pillow refuses two kinds of file whose pixels are whole, unless it is told otherwise for the entire process."""
    try:
        return _decoded(file)
    except _DECODER_ERRORS as error:
        file.seek(0)
        start = b"" if isinstance(error, MSTensorError) else file.read(len(_PNG_START))
        if start == _PNG_START:
            return _decoded(io.BytesIO(start + _without_notes(file.read())))
        if start.startswith(_JPEG_START) and (whole := _with_end_marker(start + file.read())) is not None:
            return whole
        raise


def _without_notes(chunks: bytes) -> bytes:
    """A PNG's chunks but for its text and its colour profile, of which Pillow unpacks only a megabyte."""
    kept, at = [], 0
    while at < len(chunks):
        end = at + int.from_bytes(chunks[at : at + 4]) + 12
        if chunks[at + 4 : at + 8] not in _PNG_NOTES:
            kept.append(chunks[at:end])
        at = end
    return b"".join(kept)


def _with_end_marker(jpeg: bytes) -> Array | None:
    """The picture, if only that marker was missing: then what comes before the marker changes no pixel."""
    jpeg = jpeg.rstrip(b"\xff")
    try:
        one, other = (_decoded(io.BytesIO(jpeg + filler + _JPEG_END)) for filler in _JPEG_FILLERS)
    except _DECODER_ERRORS:
        return None
    return one if np.array_equal(one, other) else None


def _upright(image: Any) -> Any:
    """Pillow's `exif_transpose` copies every picture, and fails on tags that it cannot write back."""
    image.load()  # This already turns a TIFF.
    try:
        turn = _TURNS.get(image.getexif().get(_ORIENTATION_TAG))
    except (SyntaxError, struct.error):  # Viewers too show a picture with broken EXIF data as it is stored.
        turn = None
    return image if turn is None else image.transpose(require("PIL.Image", "vision").Transpose[turn])
