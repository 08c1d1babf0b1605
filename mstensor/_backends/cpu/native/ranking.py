"""The positions of each row's first few elements in order, as `top_k` needs them."""

from mstensor._backends.cpu.native import jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import F32, I32, I64, Variable, Vector
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher
from mstensor._backends.cpu.native.products import operand
from mstensor._base.dtypes import WIDTHS, int64
from mstensor._ir.task import Call

_LANES, _AHEAD = 32, 512


def first_places(call: Call) -> Launch | None:
    """The best so far wait in registers, in order, and only an element that beats the last of them is inserted.

    Each is one number, with its key in the high half and its position in the low. A unit of work is a row.
    """
    (rows, length), count, register = call.reads[0].window.shape, call.result.shape[1], jit.processor().lanes // 2
    if WIDTHS[call.reads[0].spec.dtype] > 4 or length >= 1 << 31 or count > 16 * register:
        return None
    code, kept = KernelCode(), max(1 << (count - 1).bit_length(), register)
    x, out = operand(code, call, 0), Elements(code, code.argument(1), call.result.dtype)
    waiting, lanes = Elements(code, code.scratch(8 * _LANES), int64), _LANES if length > _LANES else 2 * register
    ranks, lowest = Elements(code, code.scratch(8 * kept), int64), code.constant(-(2**63), I64, kept)
    with code.loop(code.start, code.stop) as row:
        best, bar, line = Variable(lowest), Variable(lowest.shuffled([0])), x.after(row * code.size(length))
        for at in code.in_vectors(0, code.size(length), lanes):
            line.prefetch(at + _AHEAD)
            keys = _keys(line.load(at, lanes))
            places = code.counting(I64, lanes) + code.of_index(at)
            entries = (keys if call.params else ~keys).to(I64) << 32 | (2**32 - 1 - places)
            with code.when((is_better := entries > bar.get()).any()):
                with code.using(None):
                    waiting.store(0, entries)
                with code.each_lane(is_better) as lane:
                    above = best.get().shuffled([kept, *range(kept - 1)], ~lowest)
                    best.set(best.get().intrinsic("smax", above.intrinsic("smin", waiting.load(lane))))
                with code.using(None):
                    ranks.store(0, best.get())
                bar.set(ranks.load(code.size(count - 1)))
        with code.using(code.first_lanes(code.size(count), kept)):
            out.store(row * code.size(count), ~best.get() & 2**32 - 1)
    return launcher(code, rows, rows * (2 * length + 64 * count))


def _keys(x: Vector) -> Vector:
    """int32 that rise with the elements. NaN is the largest, and the two zeros are equal."""
    if x.element != F32:
        return x.to(I32) ^ -(2**31) if x.element == ("u", 32) else x.to(I32)
    bits = (x + 0.0).reinterpreted("i")
    return x.is_nan().choose(2**31 - 1, bits ^ (bits >> 31 & 2**31 - 1))
