"""The fused elementwise kernel. It also gathers: a slice or a transpose is a copy whose input has strides."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from mstensor._backends.gpu import expressions, library
from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._backends.gpu.kernels import strides
from mstensor._backends.gpu.launcher import BeyondAdapterError, Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Kernel
from mstensor._base.data_type import DataType
from mstensor._ir.op import Elementwise
from mstensor._ir.task import Program, Step
from mstensor._ir.window import Window, merge_axes
from mstensor._ops.table import CONVERT

if TYPE_CHECKING:
    from mstensor._backends.gpu.adapters import Traits
    from mstensor._backends.gpu.device import Gpu


class Input(NamedTuple):
    """A device array, read in order or through a window of the result's shape; or a host scalar."""

    data: Any
    dtype: DataType
    window: Window | None = None


class _Read(Enum):
    """How a thread gets the four values of an input."""

    SCALAR = auto()  # From the parameters.
    IN_ORDER = auto()
    QUAD = auto()  # Through a window, in one load.
    REPEATED = auto()  # Through a window that gives all four the same.
    APART = auto()

    __hash__ = object.__hash__  # Enum's own is slow, and this one is in the key of every launch.


# Four copies of a longer program take seconds to compile.
_MOST_UNROLLED_STEPS = 24
_WINDOWED = (_Read.QUAD, _Read.REPEATED, _Read.APART)


def convert(gpu: Gpu, source: Input, count: int, dtype: DataType, out: GpuArray | None = None) -> GpuArray:
    """`count` elements of one input, as `dtype`."""
    return run(gpu, (Step(CONVERT, dtype, (0,)),), [source], count, out)


def run(gpu: Gpu, program: Program, inputs: Sequence[Input], count: int, out: GpuArray | None = None) -> GpuArray:
    """`count` elements of a program's result."""
    windows = [each.window for each in inputs if each.window is not None]
    windows = windows and merge_axes(windows)
    shape = windows[0].shape if windows else ()
    quads = -(-count // 4)
    remaining, params = iter(windows), [quads, *strides.dim_values(shape)]
    reads, arrays, array_windows = [], [], []
    for data, dtype, has_window in inputs:
        if not isinstance(data, GpuArray):
            reads.append((dtype, _Read.SCALAR))
            params += expressions.scalar_words(data, dtype)
            continue
        window = None if has_window is None else next(remaining)
        arrays.append(data)
        array_windows.append(window)
        reads.append((dtype, _Read.IN_ORDER if window is None else _how_to_read(window)))
        if window is not None:
            params += strides.window_values(window)

    kernel, quads_per_group = _kernel(program, tuple(reads), len(shape), gpu.traits)
    out = out or gpu.memory.allocate(count, program[-1].dtype)

    def reach(first: int, stop: int) -> list[Span]:
        own = 4 * quads_per_group * first, 4 * quads_per_group * stop
        return [own if window is None else strides.span(window, *own) for window in [*array_windows, None]]

    gpu.launcher.launch(kernel, -(-quads // quads_per_group), [*arrays, out], params, reach)
    return out


def _how_to_read(window: Window) -> _Read:
    *outer, last = window.strides
    if window.shape[-1] % 4 and outer:
        return _Read.APART
    if last == 1 and not any(step % 4 for step in (window.offset, *outer)):
        return _Read.QUAD
    return _Read.APART if last else _Read.REPEATED


@lru_cache(512)
def _kernel(
    program: Program, reads: tuple[tuple[DataType, _Read], ...], rank: int, traits: Traits
) -> tuple[Kernel, int]:
    """The kernel, and how many quads each of its workgroups computes."""
    function = _element_function(program, [dtype for dtype, _ in reads], traits)
    has_loops = library.has_loops(function)
    # A software adapter pays for each thread that it starts, and runs eight as one vector. But Mesa 22 allows a thread
    # 65,535 turns of all its loops together, so ops with loops of their own get one round.
    threads, rounds = (256, 1) if traits.cooperative or has_loops else (8, 128)
    params, bindings = ["quads", *strides.dim_params(rank)], []
    for at, (dtype, read) in enumerate(reads):
        if read is _Read.SCALAR:
            params += expressions.scalar_params(f"x{at}", dtype)
            continue
        bindings.append(Binding(f"x{at}", dtype, quads=read in (_Read.IN_ORDER, _Read.QUAD)))
        if read in _WINDOWED:
            params += strides.window_params(f"x{at}", rank)
    one_by_one = f"""for (var part = 0u; part < 4u; part++) {{
            results[part] = element({", ".join(f"v{at}[part]" for at in range(len(reads)))});
        }}"""
    compute = one_by_one
    if len(program) <= _MOST_UNROLLED_STEPS and not has_loops:
        function += "\n" + library.hasty_twin(function)
        results = [f"element_hasty({', '.join(f'v{at}.{part}' for at in range(len(reads)))})" for part in "xyzw"]
        compute = f"""was_hasty = false;
        results = vec4({", ".join(results)});
        if FLUSHES & was_hasty {{ {one_by_one} }}"""
    body = f"""
    for (var turn = 0u; turn < {rounds}u; turn++) {{
        let quad = (group * {rounds}u + turn) * {threads}u + lane;
        if quad >= params.quads {{ return; }}
        {_loads(reads, rank)}
        var results: vec4<{wgsl_type(program[-1].dtype)}>;
        {compute}
        out(quad, results);
    }}"""
    output = Binding("out", program[-1].dtype, quads=True)
    return Kernel(bindings, output, params, threads, body, function), threads * rounds


def _loads(reads: Sequence[tuple[DataType, _Read]], rank: int) -> str:
    """Statements that set `v0`, `v1`, ... to each input's four values."""
    lines = [strides.coordinates("quad * 4u", rank)] if rank else []
    for at, (dtype, read) in enumerate(reads):
        position = strides.position(f"x{at}", rank)
        value = {
            _Read.SCALAR: f"vec4({expressions.scalar(f'x{at}', dtype)})",
            _Read.IN_ORDER: f"x{at}(quad)",
            _Read.QUAD: f"x{at}(({position}) / 4u)",
        }.get(read, f"vec4(x{at}({position}))")
        lines.append(f"var v{at} = {value};")
    apart = [at for at, (_, read) in enumerate(reads) if read is _Read.APART]
    for part in "yzw" if apart else "":
        lines.append(strides.advance(rank))
        lines += [f"v{at}.{part} = x{at}({strides.position(f'x{at}', rank)});" for at in apart]
    return "\n        ".join(lines)


def _element_function(program: Program, inputs: Sequence[DataType], traits: Traits) -> str:
    dtypes = [*inputs, *(step.dtype for step in program)]
    if not all(map(traits.computes, dtypes)):
        raise BeyondAdapterError
    arguments = ", ".join(f"r{at}: {wgsl_type(dtype)}" for at, dtype in enumerate(inputs))
    lines = [f"fn element({arguments}) -> {wgsl_type(dtypes[-1])} {{"]
    for at, (op, dtype, args) in enumerate(program, len(inputs)):
        assert isinstance(op, Elementwise)
        operands = dtypes[args[-1]]
        if expressions.form(op, operands) is None:
            raise BeyondAdapterError
        lines.append(f"    let r{at} = {expressions.apply(op, [f'r{arg}' for arg in args], operands, dtype)};")
    return "\n".join([*lines, f"    return r{len(dtypes) - 1};", "}"])
