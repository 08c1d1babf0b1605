"""Fourier transforms. ONNX keeps a complex number's two parts on a last axis."""

from __future__ import annotations

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, Array, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import checked_axis, checked_shape
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.element_types import TYPES
from mstensor._models.importer.ops.control_flow import stacked
from mstensor._models.importer.ops.shapes import padded
from mstensor._models.importer.ops.windows import placed, spread
from mstensor._models.importer.rules import RuleContext, rule
from mstensor._ops.elementwise import convert, describe
from mstensor._ops.fourier import transform
from mstensor._ops.indexing import along
from mstensor._ops.matmul import matmul
from mstensor._ops.rearranging import move_axes, swap_axes, unstack
from mstensor._ops.term import Term

# A GPU has no FFT kernel. Up to this length, a product with the transform's matrix keeps the work there.
_LONGEST_PRODUCT = 2048


@rule("DFT")
def _fourier(
    context: RuleContext,
    x: Node,
    length: int | None = None,
    axis: int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Node:
    axis = checked_axis((-2 if context.opset >= 20 else 1) if axis is None else axis, len(x.shape))
    if x.shape[-1] not in (1, 2) or axis == len(x.shape) - 1:
        raise InvalidValueError(f"expected a last axis of 1 or 2 parts after the axis {axis}, got {describe([x])}")
    gives_real = bool(inverse and onesided)
    if length is None:
        length = 2 * (x.shape[axis] - 1) if gives_real else x.shape[axis]
    if length < 1:
        raise InvalidValueError(f"expected 1 or more points to transform, got {length}")
    read, written = (length // 2 + 1 if onesided and is_spectrum else length for is_spectrum in (inverse, not inverse))
    lines = move_axes(convert(x, summed_in(x.dtype)), axis, -2)
    lines = padded(lines, [*[(0, 0)] * (len(x.shape) - 2), (0, read - x.shape[axis]), (0, 0)])
    if x.device.kind != "cpu" and length <= _LONGEST_PRODUCT:
        matrix = _matrix(length, read, written, inverse, gives_real)[:, : x.shape[-1]].astype(NUMPY_TYPES[lines.dtype])
        outer, rows = lines.shape[:-2], read * x.shape[-1]
        product = matmul(reshape(lines, (*outer, rows)), context.node(matrix.reshape(rows, -1)))
        result = reshape(product, (*outer, *matrix.shape[2:]))
    else:
        real, *imaginary = map(Term, unstack(lines, -1))
        signal = real + imaginary[0] * 1j if imaginary else real
        name = "irfftn" if gives_real else "ifftn" if inverse else "fftn"
        found = Term(along(transform(signal.node, name, [length], [-1], None), -1, 0, written))
        result = stacked(context, [found.node] if gives_real else [found.real().node, found.imag().node], -1)
    return convert(move_axes(result, -2, axis), x.dtype)


def _matrix(length: int, read: int, written: int, inverse: int, gives_real: bool) -> Array:
    """The transform as real numbers, of shape (points read, their parts, points written, their parts)."""
    turns = np.outer(np.arange(read), np.arange(written)) % length
    factors = np.exp((2j if inverse else -2j) * np.pi * np.arange(length) / length)[turns] / (length if inverse else 1)
    if gives_real:  # Each point also stands for its mirror image, but for those that are their own.
        factors[1 : (length + 1) // 2] *= 2
    both = np.stack([factors, factors * 1j], 1)
    return np.stack([both.real] if gives_real else [both.real, both.imag], -1)


@rule("STFT")
def _short_time_fourier(
    context: RuleContext,
    x: Node,
    step: int,
    window: Node | None = None,
    length: int | None = None,
    *,
    onesided: int = 1,
) -> Node:
    x = reshape(x, (*x.shape, 1)) if len(x.shape) == 2 else x
    length = length or (x.shape[1] if window is None else window.size)
    if window is not None and window.shape != (length,):
        raise InvalidValueError(f"expected a window of {length} points, got {describe([window])}")
    (slide,), (count,), _ = placed(x.shape[1:2], (length,), (step,), None, None)
    frames = Term(swap_axes(spread(convert(x, summed_in(x.dtype)), 1, slide, count), 1, 2))
    frames = frames if window is None else frames * Term(reshape(window, (length, 1)))
    return convert(_fourier(context, frames.node, length, 2, onesided=onesided), x.dtype)


@rule("MelWeightMatrix")
def _mel_weights(
    bands: int, length: int, rate: int, lowest: float, highest: float, *, output_datatype: int = 1
) -> Array:
    """A triangle for each band, between whole bins that are evenly spaced in mels."""
    dtype = TYPES[output_datatype]
    bins, _ = checked_shape((length // 2 + 1, bands), dtype)
    mels = np.linspace(np.log1p(lowest / 700), np.log1p(highest / 700), bands + 2, endpoint=False)
    edges = (length + 1) * 700 * np.expm1(mels) // rate
    at, left, centre, right = np.arange(bins)[:, None], edges[:-2], edges[1:-1], edges[2:]
    rising, falling = (at - left) / np.maximum(centre - left, 1), (right - at) / np.maximum(right - centre, 1)
    weights = np.where(at == centre, 1, np.maximum(np.where(at < centre, rising, falling), 0))
    return weights.astype(NUMPY_TYPES[dtype])
