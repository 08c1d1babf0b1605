"""The public class. It has every public member, and leaves the longer bodies to the modules beside it."""

from __future__ import annotations

from collections.abc import Coroutine, Iterator
from typing import TYPE_CHECKING, Any, SupportsIndex

from mstensor._backends.cpu.device import CPU
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, WIDTHS, Array, DTypeLike, as_dtype, float16, float32, int32, int64
from mstensor._base.errors import DeviceError, FreedError, InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._base.layout import Format, LayoutLike
from mstensor._base.records import Quantization, QuantParam, SharedBuffer, TensorDescriptor
from mstensor._base.shapes import Axes, Shape, ShapeLike, as_integer, reshaped
from mstensor._engine.eager import apply
from mstensor._engine.evaluation import evaluate
from mstensor._ir.device import Device
from mstensor._ir.mode import mode
from mstensor._ir.node import leaf, unreshaped
from mstensor._ops import movement, rearranging, reductions, scans, sorting, statistics
from mstensor._ops.elementwise import cast
from mstensor._ops.indexing import index
from mstensor._ops.table import ELEMENTWISE
from mstensor._tensor import contents, methods, operators, protocols, resizing, selecting, subscripts
from mstensor._tensor.conversion import as_array
from mstensor._tensor.exports import lend
from mstensor._tensor.labels import format_of, labelled, labelled_like, shape_changed
from mstensor._tensor.operands import (
    Operand,
    array_operands,
    operand,
    real_operand,
    real_tensor,
    refuse_lost_gradient,
)
from mstensor._tensor.operators import binary, in_place, reflected, unary
from mstensor._tensor.results import apply_elementwise, computed, derived, in_own_layout, picked, sharing
from mstensor._tensor.storage import TensorBase, new_handle, swap_lock
from mstensor._tensor.text import format_node
from mstensor._tensor.windows import with_value

if TYPE_CHECKING:
    import wgpu

_PICKLE_FORMAT = 1
_DLPACK_HOST = 1, 0


class Tensor(TensorBase):
    """An array of up to 8 dimensions on the `cpu` or a `gpu`. Create one with `mstensor.tensor` or the like."""

    # What can be asked without reading the value.

    name: str = ""

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return (self._node or self._outline()).shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len((self._node or self._outline()).shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._value().size

    @property
    def nbytes(self) -> int:
        """The size of the elements in bytes."""
        return self._value().nbytes

    @property
    def itemsize(self) -> int:
        """The size of one element in bytes."""
        return WIDTHS[self.dtype]

    @property
    def dtype(self) -> DataType:
        """The type of the elements."""
        return (self._node or self._root_value()).dtype

    @property
    def device(self) -> Device:
        """Where the value lives. Its `str` starts with `cpu` or `gpu`, and it can be passed as `device=`."""
        return (self._node or self._root_value()).device

    @property
    def layout(self) -> str | None:
        """`"NCHW"` or `"NHWC"` for four dimensions, and otherwise None."""
        layout = format_of(self)
        return None if layout is Format.NONE else layout.name

    @property
    def quant_params(self) -> tuple[QuantParam, ...]:
        """One parameter for the whole tensor, one for each index along an axis, or none if it is not quantised."""
        return () if self._quantization is None else self._quantization.params

    @property
    def is_concrete(self) -> bool:
        """Whether the tensor has a value, which a result in graph mode does not."""
        return self._root_value().data is not None

    @property
    def is_zero(self) -> bool:
        """Whether the tensor was made as zeros and has not been written since."""
        node = self._root_value()
        if not self._root()._made_as_zeros:
            return False
        # A write through an export passes us by, so only the value can tell.
        return unreshaped(node).writer is None or not self._host().any()

    @property
    def is_none(self) -> bool:
        """Whether this is the placeholder that `none()` makes."""
        return self._is_none

    @property
    def is_parameter(self) -> bool:
        """Whether `parameter` made this tensor."""
        return self._is_parameter

    @property
    def requires_grad(self) -> bool:
        """Whether a parameter is trained. Setting it to False freezes any tensor: its gradient is then zeros."""
        return bool(self._named()._requires_grad)

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        if value and KINDS[self.dtype] != "f":
            raise InvalidTypeError(f"expected a float tensor to require a gradient, got {self.dtype}")
        with swap_lock:
            self._named()._requires_grad = bool(value)
            self._named()._forget_memos()

    @property
    def handle(self) -> int:
        """A number that no other tensor of this process ever has. It is Java's `getMSTensorPtr()`."""
        if not self._handle:
            with swap_lock:
                self._handle = self._handle or new_handle()
        return self._handle

    def describe(self) -> TensorDescriptor:
        """The tensor's record. For a shared tensor, `from_descriptor` makes it a tensor on the same memory."""
        node, region = self._value(), None if self._is_slice else self._root()._region
        params, axis = self._quantization or ((), None)
        data = SharedBuffer() if region is None else region.record
        return TensorDescriptor(self.name, node.dtype, node.shape, format_of(self), data, params, axis)

    # Reading, writing and lifetime.

    def numpy(self, out: Array | None = None) -> Array:
        """A copy of the value, in `out` if it is given."""
        with self._shared_lock():
            return contents.read(self._concrete(), out)

    def download(self) -> Coroutine[Any, Any, Array]:
        """Await a copy of the value as it is now, without blocking the event loop."""
        import asyncio

        self._concrete()
        return asyncio.to_thread(contents.read, with_value(self._kept()), None)

    def item(self) -> Any:
        """The one element, as a Python bool, int, float or complex."""
        return protocols.item(self)

    def tolist(self) -> Any:
        """The value as nested lists of Python scalars."""
        return self._host().tolist()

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

    @property
    def buffer(self) -> wgpu.GPUBuffer:
        """The storage buffer of a `gpu` tensor, which may be longer than `nbytes`. `set_data` moves to another."""
        device = self.device
        if device is CPU:
            raise InvalidValueError("expected a gpu tensor to have a buffer, got one on cpu: move it with to('gpu')")
        if self._is_slice:
            raise InvalidValueError("expected a whole tensor to have a buffer, got a slice: take its copy()")
        return lend(self, lambda data: data.lend())

    def set_data(self, data: Any) -> None:
        """Copy in a new value: raw bytes, or elements of the tensor's kind, flat or in its shape.

        Reshapes see it. Slices, graphs and arrays exported earlier keep the old value. On a slice, it writes to the
        tensor that was sliced. On an error nothing changes.
        """
        contents.set_data(self, data)

    def set_shape(self, shape: ShapeLike) -> None:
        """Change the shape in place, keeping the elements in order: extra ones are cut, and new ones are zeros.

        Slices keep the old value. If the number of elements changes, the tensor stops sharing memory with any other.
        """
        resizing.set_shape(self, shape)

    def fill(self, value: complex) -> None:
        """Assign one number to every element."""
        self[...] = value

    def sort(self, axis: int = -1, kind: str | None = None, *, descending: bool = False, stable: bool = True) -> None:
        """Sort this tensor itself along an axis. The sort is stable, whatever its `kind`."""
        self[...] = methods.ordered(self, sorting.sort, as_integer(axis, "axis"), descending)

    def free(self) -> None:
        """Release the tensor and its reshapes. Its memory goes too, unless it has slices. It may be freed twice."""
        self._free()

    def __enter__(self) -> Tensor:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    # Views.

    def reshape(self, *shape: ShapeLike) -> Tensor:
        """A view with another shape, given as one sequence or as integers. One of them may be -1."""
        node = self._value()
        dims = reshaped(node.shape, shape[0] if len(shape) == 1 else shape, node.dtype)  # type: ignore[arg-type]
        view = labelled_like(self._view(dims), self)
        shape_changed(view, node.shape, dims)
        return view

    def flatten(self) -> Tensor:
        """A view with one dimension."""
        return self.reshape(self.size)

    ravel = flatten

    @property
    def T(self) -> Tensor:  # noqa: N802
        """The tensor with its axes in reverse order."""
        return self.transpose()

    @property
    def mT(self) -> Tensor:  # noqa: N802
        """The tensor with its last two axes swapped."""
        return methods.rearranged(self, movement.transpose)

    def transpose(self, *axes: ShapeLike) -> Tensor:
        """Put the axes in the order given, as one sequence or as integers, or with none in reverse order."""
        return methods.permuted(self, axes[0] if len(axes) == 1 else axes or tuple(reversed(range(self.ndim))))

    def swapaxes(self, axis1: int, axis2: int, /) -> Tensor:
        """Swap two axes."""
        return methods.rearranged(self, rearranging.swap_axes, axis1, axis2)

    def squeeze(self, axis: Axes = None) -> Tensor:
        """Remove axes of length 1: those named, or all of them."""
        return methods.rearranged(self, rearranging.squeeze, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """Pick a diagonal of two axes, which becomes the last axis."""
        rearranging.matrix_shape("diagonal", self._value())
        matrices = methods.rearranged(self, rearranging.move_axes, (axis1, axis2), (-2, -1))
        return methods.rearranged(matrices, rearranging.diagonal, offset)

    # New tensors.

    def copy(self) -> Tensor:
        """An independent tensor with this value. The memory is shared until either is written."""
        return labelled_like(sharing(Tensor, self._kept()), self)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Tensor:
        """A new tensor of another type, cast as NumPy casts: floats are truncated, and integers wrap.

        With `copy=False`, a tensor that has the type already is returned itself.
        """
        target = as_dtype(dtype)
        return computed(self, cast, target) if copy or target is not self.dtype else self

    def to(self, device: DeviceLike) -> Tensor:
        """A new tensor with this value on `device`."""
        return derived(self, movement.transfer, resolve_device(device))

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Tensor:
        """The standard's name for `to`. A device has one queue, so there is no stream to choose."""
        if stream is not None:
            raise InvalidValueError(f"expected no stream, got {stream!r}")
        return self.to(device)

    def convert_layout(self, layout: LayoutLike) -> Tensor:
        """A new tensor with the same four dimensions in the order `"NCHW"` or `"NHWC"`."""
        return methods.convert_layout(self, layout)

    def evaluate(self) -> Tensor:
        """A new tensor with this one's value, computing it if need be. This one stays as it is."""
        return labelled_like(Tensor(evaluate([operand(self)])[0]), self)

    @property
    def real(self) -> Tensor:
        """The real parts."""
        return apply_elementwise(Tensor, ELEMENTWISE["real"], self)

    @property
    def imag(self) -> Tensor:
        """The imaginary parts."""
        return apply_elementwise(Tensor, ELEMENTWISE["imag"], self)

    def conj(self) -> Tensor:
        """The complex conjugates."""
        return apply_elementwise(Tensor, ELEMENTWISE["conj"], self)

    def take(self, indices: Any, axis: int | None = None) -> Tensor:
        """Pick slices along an axis, or elements of the flattened tensor."""
        return methods.take(self, indices, axis)

    def repeat(self, repeats: Any, axis: int | None = None) -> Tensor:
        """Repeat each slice along an axis, or each element of the flattened tensor."""
        return methods.repeat(self, repeats, axis)

    def nonzero(self) -> tuple[Tensor, ...]:
        """For each axis, the int64 indices of the elements that are not zero."""
        return tuple(map(Tensor, selecting.nonzero(real_operand(self))))

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """Limit the elements to a range."""
        return methods.clip(self, min, max)

    def round(self, decimals: int = 0) -> Tensor:
        """Round each element to some decimal places, and halves to the even digit."""
        return computed(real_tensor(self), methods.rounded, as_integer(decimals, "number of decimals"))

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """Add up a diagonal of two axes."""
        return self.diagonal(offset, axis1, axis2).sum(-1)

    def dot(self, other: Any, /) -> Tensor:
        """Sum the products over the last axis and the other's second last, or only, axis."""
        return Tensor(apply(methods.dot, *array_operands(self, other)))

    def sum(self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
        """Add up the elements."""
        return methods.reduced(self, reductions.SUM, axis, keepdims, dtype)

    def prod(self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
        """Multiply the elements together."""
        return methods.reduced(self, reductions.PROD, axis, keepdims, dtype)

    def mean(self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
        """Average the elements."""
        return computed(methods.in_floats(self, dtype), reductions.mean, axis, keepdims)

    def var(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        correction: float = 0,
        keepdims: bool = False,
    ) -> Tensor:
        """Find the variance. `ddof` is NumPy's name for `correction`."""
        return computed(
            methods.in_floats(self, dtype),
            statistics.spread,
            axis,
            methods.correction_of(ddof, correction),
            keepdims,
            False,
        )

    def std(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        correction: float = 0,
        keepdims: bool = False,
    ) -> Tensor:
        """Find the standard deviation. `ddof` is NumPy's name for `correction`."""
        return computed(
            methods.in_floats(self, dtype),
            statistics.spread,
            axis,
            methods.correction_of(ddof, correction),
            keepdims,
            True,
        )

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Find the largest element."""
        return methods.compared(self, reductions.MAX, axis, keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Find the smallest element."""
        return methods.compared(self, reductions.MIN, axis, keepdims)

    def argmax(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Find the position of the first largest element."""
        return methods.compared(self, reductions.ARGMAX, axis, keepdims)

    def argmin(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Find the position of the first smallest element."""
        return methods.compared(self, reductions.ARGMIN, axis, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Test whether some element is not zero."""
        return methods.reduced(real_tensor(self), reductions.ANY, axis, keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Test whether no element is zero."""
        return methods.reduced(real_tensor(self), reductions.ALL, axis, keepdims)

    def cumsum(self, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
        """Take running sums along an axis, or of the flattened tensor."""
        return computed(self, methods.scanned, scans.CUMULATIVE_SUM, axis, None if dtype is None else as_dtype(dtype))

    def cumprod(self, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
        """Take running products along an axis, or of the flattened tensor."""
        return computed(self, methods.scanned, scans.CUMULATIVE_PROD, axis, None if dtype is None else as_dtype(dtype))

    def argsort(
        self, axis: int | None = -1, kind: str | None = None, *, descending: bool = False, stable: bool = True
    ) -> Tensor:
        """Find the positions of the elements in sorted order. The sort is stable, whatever its `kind`."""
        return methods.ordered(self, sorting.argsort, axis, descending)

    # Python's operators and protocols.

    __neg__, __abs__, __invert__ = unary("negative"), unary("abs"), unary("bitwise_invert")
    __add__, __radd__ = binary("add"), reflected("add")
    __sub__, __rsub__ = binary("subtract"), reflected("subtract")
    __mul__, __rmul__ = binary("multiply"), reflected("multiply")
    __truediv__, __rtruediv__ = binary("divide"), reflected("divide")
    __floordiv__, __rfloordiv__ = binary("floor_divide"), reflected("floor_divide")
    __mod__, __rmod__ = binary("remainder"), reflected("remainder")
    __pow__, __rpow__ = binary("pow"), reflected("pow")
    __and__, __rand__ = binary("bitwise_and"), reflected("bitwise_and")
    __or__, __ror__ = binary("bitwise_or"), reflected("bitwise_or")
    __xor__, __rxor__ = binary("bitwise_xor"), reflected("bitwise_xor")
    __lshift__, __rlshift__ = binary("bitwise_left_shift"), reflected("bitwise_left_shift")
    __rshift__, __rrshift__ = binary("bitwise_right_shift"), reflected("bitwise_right_shift")
    __lt__, __le__ = binary("less"), binary("less_equal")
    __gt__, __ge__ = binary("greater"), binary("greater_equal")
    __eq__ = binary("equal")  # type: ignore[assignment]
    __ne__ = binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __iadd__, __isub__ = in_place("add", "+"), in_place("subtract", "-")
    __imul__, __itruediv__ = in_place("multiply", "*"), in_place("divide", "/")
    __ifloordiv__, __imod__ = in_place("floor_divide", "//"), in_place("remainder", "%")
    __ipow__, __iand__ = in_place("pow", "**"), in_place("bitwise_and", "&")
    __ior__, __ixor__ = in_place("bitwise_or", "|"), in_place("bitwise_xor", "^")
    __ilshift__, __irshift__ = in_place("bitwise_left_shift", "<<"), in_place("bitwise_right_shift", ">>")
    __matmul__, __rmatmul__ = operators.product, operators.reflected_product
    __imatmul__ = operators.product_in_place
    __getitem__, __setitem__ = subscripts.get_item, subscripts.set_item
    __array__, __array_function__ = protocols.array, protocols.array_function
    __array_namespace__, __dlpack__, __index__ = protocols.array_namespace, protocols.dlpack, protocols.to_index
    __array_priority__ = 100  # Makes `array + tensor` a tensor.
    __copy__ = copy

    def __pos__(self) -> Tensor:
        return picked(self, index, ...)

    def __divmod__(self, other: Operand) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Tensor, Tensor]:
        return other // self, other % self

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(protocols.real_item(self))

    def __float__(self) -> float:
        refuse_lost_gradient(self, "a conversion to float", "mstensor's op")
        return float(protocols.real_item(self))

    def __complex__(self) -> complex:
        refuse_lost_gradient(self, "a conversion to complex", "mstensor's op")
        return complex(self.item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(protocols.real_item(self), ndigits)

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise InvalidTypeError("expected a tensor of 1 or more dimensions to have a length, got shape ()")
        return shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, item: Any) -> bool:
        matches = self == item
        return isinstance(matches, Tensor) and bool(matches.any())

    def __dlpack_device__(self) -> tuple[int, int]:
        # No other library can take a wgpu buffer, so a gpu tensor offers a copy on the host.
        return _DLPACK_HOST

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.copy()

    def __sizeof__(self) -> int:
        # Dask decides by this what to move and what to spill. As in NumPy, a view's elements count for its owner.
        node = self._node
        return object.__sizeof__(self) + (0 if node is None or node.data is None else node.nbytes)

    def __repr__(self) -> str:
        try:
            with self._shared_lock():
                if self._is_none:
                    return "Tensor(<none>)"
                is_readable_slice = self._is_slice and self.is_concrete and mode.capture is None
                return format_node(self._concrete() if is_readable_slice else self._value())
        except FreedError:
            return "Tensor(<freed>)"
        except MSTensorError as error:
            return f"Tensor(<unreadable: {error}>)"

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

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

    # For the layers above, which chain these calls.

    _result, _picked, _derived, _in_own_layout = computed, picked, derived, in_own_layout
    _ordered, _reduced, _permuted, _rearranged = methods.ordered, methods.reduced, methods.permuted, methods.rearranged
    _labelled, _labelled_like = labelled, labelled_like

    @property
    def _is_frozen(self) -> bool:
        return self._named()._requires_grad is False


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
