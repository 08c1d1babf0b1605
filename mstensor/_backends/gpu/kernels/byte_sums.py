"""Products of bytes. Four depths share a word, so a tile's sums are those of a product that is a quarter as deep."""

from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._backends.gpu.kernels.operands import Matrices, Operand, Range
from mstensor._backends.gpu.kernels.tile_sums import TileSums
from mstensor._backends.gpu.kernels.tilings import Tiling
from mstensor._backends.gpu.launch import Span
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS, int8, uint32
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Call, Read
from mstensor._ir.window import Window

_SIGN_BITS = "0x80808080u"


def are_bytes(call: Call) -> bool:
    """Whether it is a product of bytes that is summed in integers."""
    return KINDS[call.result.dtype] in "iu" and all(WIDTHS[each.spec.dtype] == 1 for each in call.reads)


def words_in_place(name: str, read: Read, dtype: DataType, side_axis: int) -> Operand | None:
    """The words of a window on bytes, if they lie in its array as they are wanted."""
    (shape, strides, offset), depth_axis = read.window, len(read.window.shape) - 3 - side_axis
    others = [stride for axis, stride in enumerate(strides) if axis != depth_axis]
    if strides[depth_axis] != 1 or any(each % 4 for each in (offset, *others)):
        return None
    window = Window(
        tuple(-(-dim // 4) if axis == depth_axis else dim for axis, dim in enumerate(shape)),
        tuple(1 if axis == depth_axis else stride // 4 for axis, stride in enumerate(strides)),
        offset // 4,
    )
    count = -(-read.spec.size // 4)
    words = Matrices(name, Read(spec_of((count,), uint32, read.spec.device), window), dtype, side_axis)
    if count % 4:  # An array of bytes is padded only to a whole word.
        words.binding = words.binding._replace(quads=False)
    return words


class GatheredWords:
    """The words of any operand of bytes, put together in registers."""

    def __init__(self, source: Operand, dtype: DataType) -> None:
        self._source, self._type = source, wgsl_type(dtype)
        self.name, self.binding, self.declarations = source.name, source.binding, source.declarations
        self.params, self.stack, self.by_side = source.params, source.stack, source.by_side

    def quad(self, side: str, depth: str) -> str:
        join, step = ("words_by_side", 1) if self.by_side else ("words_by_depth", 4)
        quads = [self._source.quad(side, f"({depth}) * 4u + {at * step}u") for at in range(4)]
        return f"vec4<{self._type}>({join}({', '.join(f'vec4<u32>({each})' for each in quads)}))"

    def span(self, layers: Range, sides: Range, depths: Range) -> Span:
        return self._source.span(layers, sides, (4 * depths[0], 4 * depths[1]))


class ByteSums(TileSums):
    """The instruction takes two words of one signedness, so `b` is given that of `a` by flipping its sign bits.

    That moves each of its bytes by 128, and each sum by the product of its row of `a` with a word of sign bits.
    """

    def __init__(self, call: Call, tiling: Tiling, a: Operand, b: Operand, depth: int) -> None:
        super().__init__(call, tiling, a, b, depth)
        left, right = (each.spec.dtype for each in call.reads)
        self._type, self._flips = wgsl_type(call.result.dtype), left is not right
        self._dot = "dot_i8" if left is int8 else "dot_u8"
        self._spare_bytes = -call.reads[0].window.shape[-1] % 4

    def start(self) -> str:
        rows = range(self._tiling.rows * self._flips)
        return super().start() + "".join(f" var excess{row} = {self._type}(0);" for row in rows)

    def store(self) -> str:
        corrections = [f"sum{row}_{column} -= excess{row}; " for row, column in self._sums if self._flips]
        return "".join(corrections) + super().store()

    def _trimmed(self, operand: Operand, quad: str, depth: str) -> str:
        """Zeros in `a` cancel whatever `b` has past the inner dimension."""
        if operand is self._b:
            return f"({quad} ^ {self._quad}(vec4({_SIGN_BITS})))" if self._flips else quad
        if self._spare_bytes:
            last = f"{self._quad}({0xFFFFFFFF >> 8 * self._spare_bytes})"
            kept = f"select(~{self._quad}(), {last}, {self._depths(operand, depth)} == vec4(params.k - 1u))"
            quad = f"({quad} & {kept})"
        return super()._trimmed(operand, quad, depth)

    def _product(self, row: int, column: int, left: str, right: str) -> str:
        def dot(word: str) -> str:
            return f"{self._type}({self._dot}(u32({left}), u32({word})))"

        excess = f" excess{row} += {dot(_SIGN_BITS)};" if self._flips and not column else ""
        return f"sum{row}_{column} += vec4({', '.join(dot(f'{right}.{part}') for part in 'xyzw')});{excess}"
