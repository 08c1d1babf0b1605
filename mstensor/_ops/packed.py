"""Products, convolutions and pools on operands that are arranged for a processor's vectors.

The planner puts these in place of the plain ops, after any gradient is taken. Pictures have the shape
(batch, height, width, channels). A packed matrix is cut into panels of a few columns, and has the shape
(panels, terms / group, columns of a panel, group), with zeros past its ends.
"""

from collections.abc import Callable

import numpy as np

from mstensor._base.dtypes import Array, float32, float64, int32, int64
from mstensor._ir.op import Primitive, zero_gradient
from mstensor._ops.convolution import CONVOLVE, CORRELATE
from mstensor._ops.pooling import MAX_POOL, SUM_POOL, UNPOOL
from mstensor._ops.sliding import Sliding

# The types of their sums.
SUMMED = float32, float64, int32, int64
# A product of so few rows only waits for memory, and gains nothing from packing.
THIN = 4


def _multiply(_: None, out: Array, a: Array, panels: Array) -> None:
    matrix = panels.transpose(1, 3, 0, 2).reshape(panels.shape[1] * panels.shape[3], -1)
    np.matmul(a, matrix[:, : out.shape[1]], out, dtype=out.dtype)


def _channels_first(op: Primitive, unpack: Callable[..., Array] | None = None) -> Callable[..., None]:
    def run(sliding: Sliding, out: Array, x: Array, *weights: Array) -> None:
        kernels = [unpack(each, out.shape[3]).astype(out.dtype, "C") for each in weights if unpack]
        result = np.empty(np.moveaxis(out, 3, 1).shape, out.dtype)
        op.numpy(sliding, result, _planes(x).astype(out.dtype, copy=False), *kernels)
        np.copyto(out, np.moveaxis(result, 1, 3))

    return run


def _kernels(panels: Array, channels: int) -> Array:
    (groups, _, down, across, *_), depth = panels.shape, panels.shape[4] * panels.shape[6]
    padded = panels.transpose(0, 1, 5, 4, 6, 2, 3).reshape(groups, -1, depth, down, across)
    return padded[:, : channels // groups].reshape(channels, depth, down, across)


def _correlate(sliding: Sliding, out: Array, x: Array, panels: Array) -> None:
    groups, _, *pixels, _, _ = panels.shape
    padded = panels[..., 0].transpose(2, 0, 1, 5, 3, 4).reshape(pixels[0], groups, -1, *pixels[1:])
    _correlate_planes(sliding, out, x, padded[:, :, : out.shape[3] // groups].reshape(pixels[0], -1, *pixels[1:]))


def _correlate_planes(sliding: Sliding, out: Array, x: Array, g: Array) -> None:
    CORRELATE.numpy(sliding, np.moveaxis(out, 3, 0), _planes(x), g)


def _unpool(sliding: Sliding, out: Array, *pictures: Array) -> None:
    UNPOOL.numpy(sliding, np.moveaxis(out, 3, 1), *map(_planes, pictures))


def _planes(pictures: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(pictures, 3, 1))


# Inputs: a matrix and a packed one.
PACKED_MATMUL = Primitive("packed_matmul", _multiply, zero_gradient)
# The others' params are the sliding. Inputs: pictures, and packed weights with the axes (groups, panels, *taps, ...).
PACKED_CONVOLVE = Primitive("packed_conv2d", _channels_first(CONVOLVE, _kernels), zero_gradient)
# Inputs: pictures, and weights of shape (*taps, channels).
DEPTHWISE = Primitive(
    "depthwise_conv2d", _channels_first(CONVOLVE, lambda w, _: w.transpose(2, 0, 1)[:, None]), zero_gradient
)
LAST_MAX_POOL = Primitive("max_pool2d_channels_last", _channels_first(MAX_POOL), zero_gradient)
LAST_SUM_POOL = Primitive("avg_pool2d_channels_last", _channels_first(SUM_POOL), zero_gradient)
# These all take an epilogue, and the rest do not.
ARRANGED = PACKED_MATMUL, PACKED_CONVOLVE, DEPTHWISE, LAST_MAX_POOL, LAST_SUM_POOL
# These two give weights of shape (channels of a group, *taps, channels), from pictures and the result's gradient. The
# first takes that in the shape (groups, panels, batch, height, width, columns, 1).
PACKED_CORRELATE = Primitive("packed_conv2d_weight_gradient", _correlate, zero_gradient)
DEPTHWISE_CORRELATE = Primitive(
    "depthwise_conv2d_weight_gradient",
    lambda sliding, out, x, g: _correlate_planes(sliding, out, x, _planes(g)),
    zero_gradient,
)
LAST_UNPOOL = Primitive("max_pool2d_gradient_channels_last", _unpool, zero_gradient)
