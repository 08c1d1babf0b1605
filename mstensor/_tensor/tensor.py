"""The public tensor: reading, writing and moving it."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.cpu.memory import host_empty
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, Array, DTypeLike, as_dtype, float16, float32, int32, int64
from mstensor._base.errors import DeviceError, InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format, LayoutLike, as_format
from mstensor._base.records import Quantization, QuantParam
from mstensor._base.shapes import ShapeLike, reshaped
from mstensor._engine.eager import apply
from mstensor._engine.evaluation import evaluate, finish
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, given, leaf, reshape
from mstensor._ops import movement
from mstensor._ops.elementwise import cast
from mstensor._tensor.conversion import as_array, as_replacement
from mstensor._tensor.exports import lend
from mstensor._tensor.methods import Methods
from mstensor._tensor.operands import is_differentiated, operand, refuse_lost_gradient
from mstensor._tensor.windows import with_value
from mstensor._tensor.writes import copy_in, replace

if TYPE_CHECKING:
    import wgpu

_PICKLE_FORMAT = 1


class Tensor(Methods):
    """An array of up to 8 dimensions on the `cpu` or a `gpu`. Make one with `mstensor.tensor` or another maker."""

    def numpy(self, out: Array | None = None) -> Array:
        """A copy of the value, in `out` if it is given."""
        with self._shared_lock():
            return _read(self._concrete(), out)

    def download(self) -> Coroutine[Any, Any, Array]:
        """Await a copy of the value as it is now, without blocking the event loop."""
        import asyncio

        self._concrete()
        return asyncio.to_thread(_read, with_value(self._kept()), None)

    def get_float_data(self) -> Array:
        """The elements of a float32 or float16 tensor, as a flat float32 array."""
        return self._flat("get_float_data", float32, float16)

    def get_int_data(self) -> Array:
        """The elements of an int32 tensor, as a flat array."""
        return self._flat("get_int_data", int32)

    def get_long_data(self) -> Array:
        """The elements of an int64 tensor, as a flat array."""
        return self._flat("get_long_data", int64)

    def get_byte_data(self) -> bytes:
        """The bytes of a tensor of any type, in native order."""
        return self._host().tobytes()

    def _flat(self, getter: str, *accepted: DataType) -> Array:
        if self.dtype not in accepted:
            raise InvalidTypeError(f"{getter} expected a tensor of {' or '.join(map(str, accepted))}, got {self.dtype}")
        return self.numpy().reshape(-1).astype(NUMPY_TYPES[accepted[0]], copy=False)

    def set_data(self, data: Any) -> None:
        """Copy in a new value: raw bytes, or elements of the tensor's kind, flat or in its shape.

        Reshapes see it. Slices, graphs and arrays exported earlier keep the old value. On a slice, it writes to the
        tensor that was sliced. On an error nothing changes.
        """
        if isinstance(data, Tensor):
            self._check_meaning(data)
            if mode.capture is not None or is_differentiated(data):
                self._set_from(operand(data))
                return
            source, spec = data._concrete(), self._value().spec
            if source.device is spec.device is not CPU and (source.dtype, source.shape) == (spec.dtype, spec.shape):
                replace(self, given(spec, spec.device.duplicate(source)))
                return
            data = data._host()
        refuse_lost_gradient(data)
        spec = self._value().spec
        copy_in(self, as_replacement(data, spec.dtype, spec.shape))

    def _set_from(self, source: Node) -> None:
        """`set_data` as an op, for a graph to follow."""
        spec = self._value().spec
        # Zeros that take no memory get the checks that the values would.
        as_replacement(np.broadcast_to(np.zeros((), NUMPY_TYPES[source.dtype]), source.shape), spec.dtype, spec.shape)
        replace(self, finish(reshape(cast(movement.transfer(source, spec.device), spec.dtype), spec.shape)))

    @property
    def buffer(self) -> wgpu.GPUBuffer:
        """The storage buffer of a `gpu` tensor, which may be longer than `nbytes`. `set_data` moves to another."""
        device = self.device
        if device is CPU:
            raise InvalidValueError("expected a gpu tensor to have a buffer, got one on cpu: move it with to('gpu')")
        if self._is_slice:
            raise InvalidValueError("expected a whole tensor to have a buffer, got a slice: take its copy()")
        return lend(self, lambda data: data.lend())

    def reshape(self, *shape: ShapeLike) -> Tensor:
        """A view with another shape, given as one sequence or as integers. One of them may be -1."""
        node = self._value()
        dims = reshaped(node.shape, shape[0] if len(shape) == 1 else shape, node.dtype)  # type: ignore[arg-type]
        view = self._view(dims)._labelled_like(self)
        view._shape_changed(node.shape, dims)
        return view

    def flatten(self) -> Tensor:
        """A view with one dimension."""
        return self.reshape(self.size)

    ravel = flatten

    def convert_layout(self, layout: LayoutLike) -> Tensor:
        """A new tensor with the same four dimensions in the order `"NCHW"` or `"NHWC"`."""
        source, target = self._format, as_format(layout)
        if self.ndim != 4:
            raise InvalidValueError(f"expected 4 dimensions to convert the layout of, got shape {self.shape}")
        if Format.NONE in (source, target):
            raise InvalidValueError(f"expected to convert between NCHW and NHWC, got {source.name} to {target.name}")
        order = [source.name.index(letter) for letter in target.name]
        result = self._derived(movement.permute, order)
        result._layout = target
        if result._quantization is not None and (axis := result._quantization.axis) is not None:
            result._quantization = result._quantization._replace(axis=order.index(axis))
        return result

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Tensor:
        """A new tensor of another type, cast as NumPy casts: floats are truncated, and integers wrap.

        With `copy=False`, a tensor that has the type already is returned itself.
        """
        target = as_dtype(dtype)
        return self._result(cast, target) if copy or target is not self.dtype else self

    def to(self, device: DeviceLike) -> Tensor:
        """A new tensor with this value on `device`."""
        return self._derived(movement.transfer, resolve_device(device))

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Tensor:
        """The standard's name for `to`. A device has one queue, so there is no stream to choose."""
        if stream is not None:
            raise InvalidValueError(f"expected no stream, got {stream!r}")
        return self.to(device)

    def evaluate(self) -> Tensor:
        """A new tensor with this one's value, computing it if need be. This one stays as it is."""
        return Tensor(evaluate([operand(self)])[0])._labelled_like(self)

    def _derived(self, build: Callable[..., Node], *settings: object) -> Tensor:
        """A tensor that means what this one means."""
        return Tensor(apply(build, operand(self), *settings))._labelled_like(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        self._concrete()
        refuse_lost_gradient(self, "a pickle", "copy(), or save_weights for a checkpoint")
        node = with_value(self._kept())
        # NumPy pickles the array, out of band under protocol 5. Whoever gets that buffer must not write our value.
        array = node.device.host(node).view()
        array.flags.writeable = False
        params, axis = self._quantization or ((), None)
        labels = {
            "name": self.name,
            "device": node.device.kind,
            "format": None if self._layout is None else int(self._layout),
            "quant_params": [(each.num_bits, each.zero_point, each.scale) for each in params],
            "quant_axis": axis,
            "generic_code": self._generic_code,
            "is_none": self._is_none,
            "is_parameter": self._is_parameter,
            "requires_grad": self.requires_grad,
            "is_frozen": self._is_frozen,
        }
        return _unpickle, (_PICKLE_FORMAT, array, labels)


def checked_tensor(value: object) -> Tensor:
    """`value`, if it is a tensor."""
    if not isinstance(value, Tensor):
        raise InvalidTypeError(f"expected a Tensor, got {type(value).__name__}")
    return value


def _unpickle(version: int, array: Array, labels: dict[str, Any]) -> Tensor:
    """Stored pickles name this function and its module, so neither may move."""
    if version != _PICKLE_FORMAT:
        raise InvalidValueError(
            f"expected a tensor pickled in format {_PICKLE_FORMAT}, got {version}: upgrade mstensor"
        )
    array = as_array(array)
    try:
        device = resolve_device(labels["device"])
        data = device.upload(array)
    except DeviceError:
        # The data must open even here, where there is no adapter or the process is a forked worker.
        device, data = CPU, CPU.upload(array)
    tensor = Tensor(leaf(data, array.shape, as_dtype(array.dtype), device))
    tensor.name, tensor._generic_code, tensor._is_none = labels["name"], labels["generic_code"], labels["is_none"]
    tensor._is_parameter = labels["is_parameter"]
    if labels["requires_grad"] or labels.get("is_frozen", tensor._is_parameter):
        tensor._requires_grad = labels["requires_grad"]
    if labels["format"] is not None:
        tensor._layout = Format(labels["format"])
    if labels["quant_params"]:
        params = tuple(QuantParam(*each) for each in labels["quant_params"])
        tensor._quantization = Quantization(params, labels["quant_axis"])
    return tensor


def _read(node: Node, out: Array | None) -> Array:
    dtype = NUMPY_TYPES[node.dtype]
    if out is None:
        out = host_empty(node.shape, dtype)
    elif not isinstance(out, np.ndarray) or out.dtype != dtype:
        raise InvalidTypeError(f"expected out to be a {dtype} array, got {getattr(out, 'dtype', type(out).__name__)}")
    elif out.shape != node.shape:
        raise InvalidValueError(f"expected out to have shape {node.shape}, got {out.shape}")
    elif not out.flags.writeable:
        raise InvalidValueError("expected out to be writable, got a read-only array")
    node.device.download(node, out)
    return out
