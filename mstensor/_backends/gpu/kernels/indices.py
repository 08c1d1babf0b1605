"""Checks a tensor of indices where it lies."""

import numpy as np

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.dtypes import KINDS, WIDTHS, uint32
from mstensor._base.errors import MSTensorError
from mstensor._ir.spec import Spec
from mstensor._ir.task import Kernel
from mstensor._ops.taking import Bounds

_THREADS = 256


def positions(context: Context, indices: Spec, dim: int, exact: bool, refusal: str = "") -> Kernel:
    """A kernel from indices of any integer type, on an axis of length `dim`, to `uint32` positions from its front.

    A bad index gives position 0 and an error. An exact kernel waits for that. Otherwise it is raised by each read of a
    value that depends on the positions.
    """
    bounds = Bounds(dim, refusal)
    is_signed, pieces = KINDS[indices.dtype] == "i", 2 if WIDTHS[indices.dtype] == 8 else 1
    words = "vec2(x(thread * 2u), x(thread * 2u + 1u))"
    if pieces == 1:
        words = f"vec2(u32(x(thread)), {'u32(x(thread) >> 31u)' if is_signed else '0u'})"
    body = f"""
    if thread >= params.count {{ return; }}
    let index = {words};
    let is_from_end = {"index.y == 0xffffffffu && index.x >= 0x80000000u" if is_signed and bounds.least else "false"};
    let position = index.x + select(0u, params.dim, is_from_end);
    let is_good = (is_from_end || index.y == 0u) && position < params.dim;
    out(thread, select(0u, position, is_good));
    if !is_good {{ records(params.record, vec4(1u, index, 0u)); }}"""
    source = Binding("x", indices.dtype if pieces == 1 else uint32)
    launch = context.launch(
        Shader([source], [Binding("out", uint32), Binding("records", uint32, quads=True)], _THREADS, body),
        -(-indices.size // _THREADS),
        {"count": indices.size, "dim": dim},
        lambda first, stop: [*((_THREADS * first * each, _THREADS * stop * each) for each in (pieces, 1)), None],
        late=["record"],
    )
    allocate = context.memory.allocator(indices.size, uint32)

    def error(bits: int) -> MSTensorError:
        return bounds.error(bits - (1 << 64) if is_signed and bits >> 63 else bits)

    def run(data: GpuArray) -> GpuArray:
        out = allocate()
        with context.queue:
            check, records, place = context.checks.open(error)
            launch(data, out, records, late=[np.uint32(place)])
        out.checks += (check,)
        if exact:
            out.raise_faults()
        return out

    return run
