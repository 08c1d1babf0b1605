"""Makes a kernel of the shader that gives a primitive's result, with the call's epilogue fused into it."""

from collections.abc import Mapping
from typing import Any

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import elementwise
from mstensor._backends.gpu.kernels.points import Points
from mstensor._backends.gpu.launch import Reach, Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import BeyondAdapterError, Shader
from mstensor._ir.task import Call, Kernel


def kernel_of(
    context: Context,
    call: Call,
    shader: Shader,
    groups: int,
    params: Mapping[str, int],
    reach: Reach | None = None,
    *,
    work: int = 0,
) -> Kernel:
    """A kernel that takes the shader's inputs and then the epilogue's arguments, and gives the call's results.

    The shader has one output, and writes each element of it once. Each place where it does gets a copy of the epilogue.
    """
    loop, (output,) = call.epilogue, shader.outputs
    if loop is None:
        launch = context.launch(shader, groups, params, reach, exact=call.exact, work=work)
        allocate = context.memory.allocator(call.result.size, call.result.dtype)

        def run(*data: Any) -> GpuArray:
            launch(*data, result := allocate())
            return result

        return run

    points = Points(context, loop, range(len(loop.shape)), 4 if output.quads else 1, given=1)
    loads = points.load(range(1, len(loop.reads)))
    steps = elementwise.finish(points, loop, "i", "" if output.quads else ".x")
    if points.has_loops:  # They would count against the shader's own, which Mesa 22 limits.
        raise BeyondAdapterError
    writer = f"""
fn {output.name}(i: u32, value: {output.value_type}) {{
    let v0 = vec4(value);
    {points.near.start("i * 4u" if output.quads else "i")}
    {loads}
    {steps}
}}"""

    def fused_reach(first: int, stop: int) -> list[Span]:
        *read, written = reach(first, stop) if reach else [None] * (len(shader.inputs) + 1)
        return [*read, *points.spans(written or (0, loop.size)), *[written] * len(loop.writes)]

    fused = shader._replace(
        inputs=[*shader.inputs, *points.inputs],
        outputs=elementwise.outputs(loop, output.quads),
        declarations=shader.declarations + points.declarations + writer,
    )
    launch = context.launch(
        fused, groups, {**params, **points.params}, fused_reach, late=points.late, exact=call.exact, work=work
    )
    return points.kernel(launch, [each.spec for each in loop.writes], len(shader.inputs))
