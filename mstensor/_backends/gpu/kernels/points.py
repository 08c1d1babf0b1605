"""WGSL for a loop's reads and steps, four points at a time. Elementwise kernels, folds and epilogues are made of it.

The loop's value number 7 is the `vec4` variable `v7`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from mstensor._backends.gpu import expressions, library
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._backends.gpu.kernels.strides import Walk, along, span
from mstensor._backends.gpu.launch import Launch, Span
from mstensor._backends.gpu.shader import BeyondAdapterError, Binding
from mstensor._ir.op import Elementwise
from mstensor._ir.spec import Spec
from mstensor._ir.task import Kernel, Loop, picker
from mstensor._ir.window import Window

# Four copies of a longer program take seconds to compile.
_MOST_UNROLLED_STEPS = 24


class Points:
    """The four points are neighbours in row-major order along `axes`. A single index counts along the other axes.

    With `width` 1, only the first point is wanted. The first `given` reads are no arguments: the shader has them.
    """

    def __init__(self, context: Context, loop: Loop, axes: Sequence[int], width: int = 4, given: int = 0) -> None:
        self.dtypes = [*(read.spec.dtype for read in loop.reads), *(step.dtype for step in loop.program)]
        if not all(map(context.traits.computes, self.dtypes)):
            raise BeyondAdapterError
        self.params: dict[str, int] = {}
        self.declarations = ""
        self.has_loops = False
        self._context, self._loop, self._width, self._given = context, loop, width, given
        arguments = list(enumerate(loop.reads))[given:]
        self._scalars = [at for at, read in arguments if read.spec.is_scalar]
        self._arrays = {at: read.window for at, read in arguments if not read.spec.is_scalar}
        others = [axis for axis in range(len(loop.shape)) if axis not in axes]
        self.near, self.far = self._walk("near", axes), self._walk("far", others)
        if self.near.shape == (1,):  # One element shares the shader of many.
            self.near.windows = dict.fromkeys(self.near.windows, Window((1,), (1,)))
        self.inputs = [Binding(f"in{at}", self.dtypes[at], self._is_aligned(at)) for at in self._arrays]
        self.late = [name for at in self._scalars for name in expressions.scalar_params(f"in{at}", self.dtypes[at])]

    def load(self, reads: Iterable[int]) -> str:
        """Statements that declare the values of some reads, where the walks `near` and `far` have been started."""
        lines, apart = [], []
        for at in reads:
            if at in self._scalars:
                lines.append(f"let v{at} = vec4({expressions.scalar(f'in{at}', self.dtypes[at])});")
            elif self._is_aligned(at):
                lines.append(f"let v{at} = in{at}(({self._position(at)}) / 4u);")
            else:
                lines.append(f"var v{at} = vec4(in{at}({self._position(at)}));")
                apart += [] if self._is_repeated(at) else [at]
        if apart:
            lines.append(f"{{ {self.near.shadow()}")
            for part in "yzw":
                lines += [self.near.advance(), *(f"v{at}.{part} = in{at}({self._position(at)});" for at in apart)]
            lines.append("}")
        return "\n        ".join(lines)

    def steps(self, values: Iterable[int]) -> list[str]:
        """Statements that compute some steps at one point, where the variables are no vectors."""
        lines = []
        for at in values:
            op, dtype, args = self._loop.program[at - len(self._loop.reads)]
            assert isinstance(op, Elementwise)
            if expressions.form(op, self.dtypes[args[-1]]) is None:
                raise BeyondAdapterError
            text = expressions.apply(op, [f"v{each}" for each in args], self.dtypes[args[-1]], dtype)
            lines.append(f"let v{at} = {text};")
        return lines

    def compute(self, wanted: Collection[int], known: Collection[int]) -> str:
        """Statements that declare the values `wanted`, given the reads and the values `known`."""
        steps = [at for at in self._loop.behind(wanted, known) if at >= len(self._loop.reads)]
        results = self.typed(at for at in wanted if at not in known)
        return self.at_each_point(self.typed(self.arguments(steps)), self.steps(steps), results) if steps else ""

    def arguments(self, steps: Collection[int]) -> list[int]:
        """The values that some steps take from elsewhere."""
        program, first = self._loop.program, len(self._loop.reads)
        return sorted({each for at in steps for each in program[at - first].args} - set(steps))

    def typed(self, values: Iterable[int]) -> dict[str, str]:
        """The variables of some values, with the WGSL types of their elements."""
        return {f"v{at}": wgsl_type(self.dtypes[at]) for at in values}

    def at_each_point(self, takes: Mapping[str, str], lines: Sequence[str], gives: Mapping[str, str]) -> str:
        """Statements that declare the vectors `gives`, by running `lines` on each component of the vectors `takes`."""
        name = f"steps{self.declarations.count('struct ')}"
        body = "\n    ".join([*lines, f"return {name}_results({', '.join(gives)});"])
        function = f"fn {name}({_fields(takes)}) -> {name}_results {{\n    {body}\n}}"
        self.declarations += f"\nstruct {name}_results {{ {_fields(gives)} }}\n{function}"
        has_loops = library.has_loops(function)
        self.has_loops |= has_loops

        def call(function: str, part: str) -> str:
            return f"{function}({', '.join(f'{each}.{part}' for each in takes)})"

        if self._width == 1:
            return " ".join(
                [f"let {name}_x = {call(name, 'x')};", *(f"let {each} = vec4({name}_x.{each});" for each in gives)]
            )
        # The vectors turn, since Direct3D's compiler refuses to write a component by a variable index.
        in_turn = f"""{{
            {" ".join(f"var {each} = {each};" for each in takes)}
            for (var part = 0u; part < 4u; part++) {{
                let one = {call(name, "x")};
                {" ".join(f"{each} = vec4({each}.yzw, one.{each});" for each in gives)}
                {" ".join(f"{each} = {each}.yzwx;" for each in takes)}
            }}
        }}"""
        if has_loops or len(lines) > _MOST_UNROLLED_STEPS:
            return " ".join([*(f"var {each}: vec4<{kind}>;" for each, kind in gives.items()), in_turn])
        is_hasty = self._loop.exact and self._context.flushes
        text = " ".join(
            [f"let {name}_{part} = {call(name + '_hasty' * is_hasty, part)};" for part in "xyzw"]
            + [f"var {each} = vec4({', '.join(f'{name}_{part}.{each}' for part in 'xyzw')});" for each in gives]
        )
        if not is_hasty:
            return text
        self.declarations += "\n" + library.hasty_twin(function)
        return f"was_hasty = false; {text}\n        if was_hasty {in_turn}"

    def spans(self, near: tuple[int, int], far: tuple[int, int] = (0, 1)) -> list[Span]:
        """What ranges of the two indices reach of each input."""
        spans: list[Span] = []
        for at, window in self._arrays.items():
            ends = zip(span(self.near.windows[f"in{at}"], *near), span(self.far.windows[f"in{at}"], *far), strict=True)
            low, high = (window.offset + one + other for one, other in ends)
            spans.append((low, high - 1))
        return spans

    def kernel(self, launch: Launch, results: Sequence[Spec], before: int = 0) -> Kernel:
        """Allocates the results and launches. Its first `before` arguments are arrays that are none of the loop's."""
        shift = before - self._given
        arrays = picker([*range(before), *(at + shift for at in self._arrays)])
        scalars = picker([at + shift for at in self._scalars])
        allocators = [self._context.memory.allocator(spec.size, spec.dtype) for spec in results]

        def run(*data: Any) -> Any:
            fresh = [allocate() for allocate in allocators]
            launch(*arrays(data), *fresh, late=scalars(data))
            return fresh if len(fresh) > 1 else fresh[0]

        return run

    def _walk(self, name: str, axes: Sequence[int]) -> Walk:
        nowhere = Window(self._loop.shape, (0,) * len(self._loop.shape))
        windows = {f"in{at}": window for at, window in self._arrays.items()} or {"": nowhere}
        return Walk(name, {key: along(window, axes) for key, window in windows.items()}, self.params)

    def _position(self, at: int) -> str:
        terms = [self.near.position(f"in{at}"), self.far.position(f"in{at}")]
        if offset := self._arrays[at].offset:
            self.params[f"in{at}_offset"] = offset
            terms.append(f"params.in{at}_offset")
        return " + ".join(terms)

    def _is_aligned(self, at: int) -> bool:
        """Whether a read's four values are one quad of its array."""
        near, far = self.near.windows[f"in{at}"], self.far.windows[f"in{at}"]
        # Axes that only another read keeps apart do not matter.
        if near.covers(max(1, span(near, 0, 1 << 62)[1])):
            steps = [self._arrays[at].offset, *far.strides]
        elif near.strides[-1] == 1 and near.shape[-1] % 4 == 0:
            steps = [self._arrays[at].offset, *far.strides, *near.strides[:-1]]
        else:
            return False
        return self._width == 4 and any(near.strides) and not any(step % 4 for step in steps)

    def _is_repeated(self, at: int) -> bool:
        """Whether a read's four values are one element."""
        near = self.near.windows[f"in{at}"]
        return self._width == 1 or not any(near.strides) or (not near.strides[-1] and near.shape[-1] % 4 == 0)


def _fields(types: Mapping[str, str]) -> str:
    return ", ".join(f"{name}: {kind}" for name, kind in types.items())
