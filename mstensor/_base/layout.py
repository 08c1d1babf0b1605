"""What the four dimensions of an image tensor mean."""

from enum import IntEnum
from typing import TypeAlias

from mstensor._base.errors import InvalidValueError


class Format(IntEnum):
    """The order of an image tensor's dimensions, with NNRt's codes."""

    NONE = -1
    NCHW = 0
    NHWC = 1


LayoutLike: TypeAlias = Format | str


def as_format(layout: LayoutLike) -> Format:
    """A `Format`, from itself, its code or its name."""
    try:
        return Format[layout.upper()] if isinstance(layout, str) else Format(layout)
    except (KeyError, ValueError):
        raise InvalidValueError(f"expected the layout 'NCHW' or 'NHWC', got {layout!r}") from None
