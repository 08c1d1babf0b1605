"""Hands pictures to the adapter's kernels as raw bytes."""

from mstensor._backends.gpu.device import Gpu
from mstensor._backends.gpu.kernels.pictures import NV12, Batch, Source
from mstensor._backends.resampling import Axis
from mstensor._base.shapes import Shape
from mstensor.vision._pixels import Nv12Frame, Pixels
from mstensor.vision._recipe import Recipe


class GpuCanvas:
    """A batch in device memory."""

    def __init__(self, gpu: Gpu, shape: Shape, recipe: Recipe) -> None:
        self._gpu, self._resize = gpu, recipe.resize
        self._batch = Batch(gpu, shape, recipe.is_planar, recipe.dtype, (recipe.padding, recipe.gain, recipe.bias))
        self.data = self._batch.data

    def paint(self, index: int, picture: Pixels | Nv12Frame, across: Axis, down: Axis) -> None:
        if isinstance(picture, Nv12Frame):
            data = self._gpu.upload(picture._bytes)
            source = Source(data, NV12, False, picture.row_stride, picture._chroma_start, picture._yuv)
        else:
            data = self._gpu.upload(picture.array)
            source = Source(data, picture.channels, picture.is_bgr, picture.width * picture.channels)
        self._batch.paint(index, source, across, down, self._resize)
