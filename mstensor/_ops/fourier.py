"""Discrete Fourier transforms. NumPy runs them, on the host."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import KINDS, Array, complex64, real_type
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import Axes, as_integers, checked_axes, checked_shape, with_dim
from mstensor._ir.node import Node
from mstensor._ir.op import Primitive
from mstensor._ops.counting import coordinates, position_type
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.indexing import along
from mstensor._ops.movement import concat
from mstensor._ops.term import Term

_OPPOSITE_NORMS = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


class _Transform(NamedTuple):
    name: str  # NumPy's: fftn, ifftn, rfftn or irfftn.
    lengths: tuple[int, ...]  # Of the signal.
    axes: tuple[int, ...]
    norm: str


def _run(params: _Transform, out: Array, x: Array) -> None:
    np.copyto(out, getattr(np.fft, params.name)(x, *params[1:]))


def _gradient(g: Node, node: Node) -> tuple[Node]:
    # A transform's matrix is symmetric, so it is its own transpose.
    (name, lengths, axes, norm), (x,) = node.params, node.inputs
    pulled = transform(g, name.replace("r", ""), lengths, axes, norm)
    if name != "irfftn":
        return (pulled,)
    # All but the frequency 0 and the highest of an even length stand for their negatives too.
    twice = Term(coordinates(x.shape, axes[-1], position_type(x.device), x.device)) * 2
    half = Term(along(pulled, axes[-1], None, x.shape[axes[-1]]))
    return (twice.remainder(lengths[-1]).equal(0).where(half, half * 2).node,)


FOURIER = Primitive("fft", _run, _gradient)


def transform(x: Node, name: str, lengths: Sequence[int] | None, axes: Axes, norm: str | None) -> Node:
    """NumPy's transform of that name, after cutting or padding `x` to `lengths`. -1 keeps a length."""
    norm = _checked_norm(norm)
    asked = None if lengths is None else as_integers(lengths, "lengths")
    found = checked_axes(range(-len(asked), 0) if axes is None and asked is not None else axes, len(x.shape))
    if asked is None:
        asked = tuple(
            2 * x.shape[axis] - 2 if name == "irfftn" and axis == found[-1] else x.shape[axis] for axis in found
        )
    elif len(asked) != len(found):
        raise InvalidValueError(f"expected one length for each of the axes {axes}, got {lengths}")
    elif -1 in asked:
        asked = tuple(x.shape[axis] if length == -1 else length for axis, length in zip(found, asked, strict=True))
    if min(asked, default=int(name in ("fftn", "ifftn"))) < 1:
        raise InvalidValueError(f"expected 1 or more points to transform, got lengths {asked} for {describe([x])}")
    if name == "rfftn" and KINDS[x.dtype] == "c":
        raise InvalidTypeError(f"expected a real signal, got {describe([x])}")
    dtype = promote([x.dtype, complex64])
    x = convert(x, real_type(dtype) if name == "rfftn" else dtype)
    if not found:
        return x
    for axis, length in zip(found, asked, strict=True):
        x = _resized(x, axis, length // 2 + 1 if name == "irfftn" and axis == found[-1] else length)
    shape = with_dim(x.shape, found[-1], asked[-1] // 2 + 1 if name == "rfftn" else asked[-1])
    dtype = real_type(dtype) if name == "irfftn" else dtype
    return Node(FOURIER, (x,), checked_shape(shape, dtype), dtype, x.device).with_params(
        _Transform(name, asked, found, norm)
    )


def hermitian(x: Node, name: str, lengths: Sequence[int] | None, axes: Axes, norm: str | None) -> Node:
    """`irfftn` or `rfftn` in the other direction."""
    opposite = _OPPOSITE_NORMS[_checked_norm(norm)]
    if name == "rfftn":
        return Term(transform(x, name, lengths, axes, opposite)).conj().node
    return transform(Term(x).conj().node if KINDS[x.dtype] == "c" else x, name, lengths, axes, opposite)


def _checked_norm(norm: str | None) -> str:
    if norm not in (None, *_OPPOSITE_NORMS):
        raise InvalidValueError(f"expected the norm 'backward', 'ortho' or 'forward', got {norm!r}")
    return norm or "backward"


def _resized(x: Node, axis: int, length: int) -> Node:
    if length <= x.shape[axis]:
        return along(x, axis, None, length)
    return concat([x, filled(0, with_dim(x.shape, axis, length - x.shape[axis]), x.dtype, x.device)], axis)
