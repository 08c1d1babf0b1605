"""Tells model formats apart by their first bytes."""

import re
from enum import Enum

HEAD_BYTES = 64


class FileFormat(Enum):
    """The kinds of file that MindSpore writes, each with the bytes that it starts with."""

    MS = rb"....MSL2"
    # A protobuf whose first field is a version as text. ONNX's is a number.
    MINDIR = rb"\x0a[\x00-\x10][0-9.]*\x12"
    ENCRYPTED = rb"[\xd8-\xda]\x5e\x3a\x7f"  # One number for each cipher.
    # A FlatBuffer with no identifier: the root's offset, perhaps padding, and the size of the root's table of slots.
    OLD_MS = rb"[\x08-\x40]\0\0\0(\0\0)*[\x04-\x20]\0"


def file_format(head: bytes) -> FileFormat | None:
    return next((each for each in FileFormat if re.match(each.value, head[:HEAD_BYTES], re.DOTALL)), None)


def is_ms(head: bytes) -> bool:
    return file_format(head) is FileFormat.MS


def is_lite(head: bytes) -> bool:
    """Whether a file that starts with these `HEAD_BYTES` is MindSpore's, for `translate` to open or to refuse."""
    return file_format(head) is not None
