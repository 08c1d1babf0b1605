"""Joins a few parts in one kernel, in which each element of the result finds its source. So it can have an epilogue."""

from collections.abc import Sequence
from typing import NamedTuple

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._backends.gpu.kernels.elementwise import bits_of
from mstensor._backends.gpu.kernels.epilogue import kernel_of
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._ir.task import Call, Kernel
from mstensor._ir.window import Window, merge_axes

_THREADS = 256
_MOST_PARTS = 4  # Each element asks every part.


class Part(NamedTuple):
    """Which argument to copy, what of it, and where to."""

    place: int
    source: Window
    target: Window


def prepare(context: Context, call: Call, parts: Sequence[Part]) -> Kernel | None:
    """The kernel of an assembly, or None if its parts are too many or cannot be found by dividing."""
    if not 0 < len(parts) <= _MOST_PARTS:
        return None
    parts = [_rising(each) for each in parts]
    if not all(_is_nested(each.target) for each in parts):
        return None
    dtype = call.result.dtype if call.epilogue else bits_of(call.result.dtype)[0]
    quads = all(map(_lies_in_quads, parts))
    inputs = [Binding(f"x{at}", dtype, quads) for at in range(len(parts))]
    params, kind = {"count": call.result.size}, inputs[0].value_type
    searches = [_search(binding, part, params) for binding, part in zip(inputs, parts, strict=True)]
    find = f"fn find(at: u32) -> {kind} {{\n    var value = {kind}();{''.join(searches)}\n    return value;\n}}"
    values = ", ".join(f"find(thread * 4u + {each}u)" for each in range(1 if quads else 4))
    body = f"if thread * 4u < params.count {{ out(thread, vec4<{wgsl_type(dtype)}>({values})); }}"

    def reach(first: int, stop: int) -> list[Span]:
        return [*[None] * len(parts), (4 * _THREADS * first, 4 * _THREADS * stop)]

    shader = Shader(inputs, [Binding("out", dtype, quads=True)], _THREADS, body, find)
    join = kernel_of(context, call, shader, -(-call.result.size // (4 * _THREADS)), params, reach)
    places, operands = [each.place for each in parts], len(call.reads)
    return lambda *data: join(*[data[each] for each in places], *data[operands:])


def _rising(part: Part) -> Part:
    """The same part with few axes, along which the target goes through the result in order."""
    place, source, target = part
    order = sorted(range(len(target.shape)), key=lambda axis: -abs(target.strides[axis]))

    def turned(window: Window) -> Window:
        backwards = [axis for axis in order if target.strides[axis] < 0]
        offset = window.offset + sum((window.shape[axis] - 1) * window.strides[axis] for axis in backwards)
        strides = tuple(-window.strides[axis] if axis in backwards else window.strides[axis] for axis in order)
        return Window(tuple(window.shape[axis] for axis in order), strides, offset)

    source, target = merge_axes([turned(source), turned(target)])
    return Part(place, source, target if any(target.strides) else target._replace(strides=(1,)))


def _is_nested(window: Window) -> bool:
    """Whether a step along each axis passes all that the later axes reach."""
    reached = 0
    for dim, stride in zip(window.shape[::-1], window.strides[::-1], strict=True):
        if stride <= reached:
            return False
        reached += (dim - 1) * stride
    return True


def _lies_in_quads(part: Part) -> bool:
    return all(
        strides[-1] == 1 and not any(each % 4 for each in (shape[-1], offset, *strides[:-1]))
        for shape, strides, offset in (part.source, part.target)
    )


def _search(binding: Binding, part: Part, params: dict[str, int]) -> str:
    """A block that sets `value` if the part covers `at`. Before the part's start, `rest` wraps and is past its end."""
    name, (_, source, target) = binding.name, part
    params |= {f"{name}_start": target.offset, f"{name}_offset": source.offset}
    lines = [f"var rest = at - params.{name}_start; var source = params.{name}_offset; var is_inside = true;"]
    for axis, (dim, step, stride) in enumerate(zip(target.shape, target.strides, source.strides, strict=True)):
        params |= {f"{name}_dim{axis}": dim, f"{name}_step{axis}": step, f"{name}_stride{axis}": stride}
        lines.append(
            f"let c{axis} = rest{'' if step == 1 else f' / params.{name}_step{axis}'}; "
            f"rest -= c{axis} * params.{name}_step{axis}; "
            f"source += c{axis} * params.{name}_stride{axis}; is_inside &= c{axis} < params.{name}_dim{axis};"
        )
    lines.append(f"if is_inside & (rest == 0u) {{ value = {name}(source{' / 4u' * binding.quads}); }}")
    return "\n    { " + "\n      ".join(lines) + " }"
