"""Shaders, and their WGSL. A shader reads and writes through generated functions, so it never sees a buffer.

That hides two things: elements narrower than a word, and buffers larger than one binding, which are bound as
consecutive pages from a base that its launch chooses.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mstensor._backends.gpu import library
from mstensor._backends.gpu.adapters import Traits
from mstensor._backends.gpu.expressions import decode, encode, wgsl_type
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS


class BeyondAdapterError(Exception):
    """The adapter cannot run this kernel, so the host must."""


class Binding(NamedTuple):
    """An array that a shader reads as `name(i)`, or as an output writes with `name(i, value)`.

    With `quads`, `i` counts groups of four elements and values are `vec4`. Every array is padded to whole quads.
    """

    name: str
    dtype: DataType
    quads: bool = False

    @property
    def value_type(self) -> str:
        return f"vec4<{wgsl_type(self.dtype)}>" if self.quads else wgsl_type(self.dtype)

    @property
    def cell_bytes(self) -> int:
        return 4 * WIDTHS[self.dtype] if self.quads else max(4, WIDTHS[self.dtype])


class Shader(NamedTuple):
    """`body` runs on `threads` threads of each workgroup.

    It sees `group`, `lane` (within the group), `thread` (within the launch), each of its launch's parameters as a `u32`
    member of `params`, its `declarations`, and the library.
    """

    inputs: Sequence[Binding]
    outputs: Sequence[Binding]
    threads: int
    body: str
    declarations: str = ""


class ShaderSource(NamedTuple):
    """All that a shader's text depends on, but for its pages and its adapter."""

    shader: Shader
    params: tuple[str, ...]
    fixed: tuple[int, ...]  # The values of the first parameters, if they are to be constants.
    mends_subnormals: bool


def assemble(source: ShaderSource, pages: Sequence[int], traits: Traits) -> str:
    """The whole shader. `pages` has one count for each input and output, with 0 for a buffer bound whole."""
    shader = source.shader
    bindings = [*shader.inputs, *shader.outputs]
    bases = [f"{binding.name}_base" for binding, count in zip(bindings, pages, strict=True) if count]
    names = ["zero", "first_group", "groups", *source.params, *bases]
    fixed = dict(zip(source.params, source.fixed, strict=False))
    parts = [
        f"const FLUSHES = {str(source.mends_subnormals).lower()};",
        f"const ROUNDS_CORRECTLY = {str(traits.rounds_correctly).lower()};",
        f"struct Params {{ {', '.join(f'{name}: u32' for name in names)} }}",
        f"@group({0 if traits.dynamic_offsets else 1}) @binding(0) var<uniform> passed: Params;",
        "var<private> params: Params;",
        "var<private> was_hasty: bool;",
    ]
    slot = 1
    for at, (binding, count) in enumerate(zip(bindings, pages, strict=True)):
        is_output = at >= len(shader.inputs)
        # A software adapter pays for each component that it moves, however wide.
        paired = binding.quads and WIDTHS[binding.dtype] == 4 and traits.int64 and not traits.cooperative
        access, cell = "read_write" if is_output else "read", "vec2<u64>" if paired else _cell_type(binding, is_output)
        for page in range(count or 1):
            parts.append(f"@group(0) @binding({slot}) var<storage, {access}> {binding.name}_{page}: array<{cell}>;")
            slot += 1
        parts.append(
            (_writer if is_output else _reader)(binding, count, traits.page_bytes // binding.cell_bytes, paired)
        )
    main = f"""
@compute @workgroup_size({shader.threads})
fn main(
    @builtin(workgroup_id) place: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) lane: u32,
) {{
    params = Params({", ".join(f"{fixed[name]}u" if name in fixed else f"passed.{name}" for name in names)});
    let nth = place.y * grid.x + place.x;
    if nth >= params.groups {{ return; }}
    let group = params.first_group + nth;
    let thread = group * {shader.threads}u + lane;
{shader.body}
}}"""
    return library.link("\n".join([*parts, shader.declarations, main]))


def _cell_type(binding: Binding, is_output: bool) -> str:
    width = WIDTHS[binding.dtype]
    if width >= 4:
        return binding.value_type
    if binding.quads:
        return "u32" if width == 1 else "vec2<u32>"
    return "atomic<u32>" if is_output else "u32"


def _on_page(binding: Binding, pages: int, cells: int, index: str, statement: str) -> str:
    """`statement`, with `{}` standing for the cell at `index`."""
    name = binding.name
    if pages <= 1:
        return statement.format(f"{name}_0[{index}{f' - params.{name}_base' if pages else ''}]")
    cases = [
        f"{f'case {page}u' if page else 'default'}: {{ {statement.format(f'{name}_{page}[at - {page * cells}u]')} }}"
        for page in range(pages)
    ]
    return f"let at = {index} - params.{name}_base; switch at / {cells}u {{ {' '.join(cases)} }}"


def _reader(binding: Binding, pages: int, cells: int, paired: bool) -> str:
    dtype, width = binding.dtype, WIDTHS[binding.dtype]
    index, value = "i", "cell"
    if paired:
        value = f"bitcast<{binding.value_type}>(vec4(vec2<u32>(cell), vec2<u32>(cell >> vec2(32u))).xzyw)"
    elif width < 4 and binding.quads:
        words = [f"cell >> {8 * k}u" for k in range(4)]
        if width == 2:
            words = ["cell.x", "cell.x >> 16u", "cell.y", "cell.y >> 16u"]
        value = f"vec4({', '.join(decode(word, dtype) for word in words)})"
    elif width < 4:
        index, value = f"i / {4 // width}u", decode(f"cell >> (i % {4 // width}u * {8 * width}u)", dtype)
    cell = "vec2<u64>" if paired else _cell_type(binding, is_output=False)
    fetch = _on_page(binding, pages, cells, index, "cell = {};")
    body = f"    var cell: {cell}; {fetch}\n    return {value};"
    return f"fn {binding.name}(i: u32) -> {binding.value_type} {{\n{body}\n}}"


def _writer(binding: Binding, pages: int, cells: int, paired: bool) -> str:
    dtype, width = binding.dtype, WIDTHS[binding.dtype]
    index, cell, statement = "i", "value", "{} = cell;"
    if paired:
        cell = "vec2<u64>(bitcast<vec2<u32>>(value.xz)) | (vec2<u64>(bitcast<vec2<u32>>(value.yw)) << vec2(32u))"
    elif width < 4 and binding.quads:
        x, y, z, w = (encode(f"value.{part}", dtype) for part in "xyzw")
        cell = f"{x} | ({y} << 8u) | ({z} << 16u) | ({w} << 24u)"
        if width == 2:
            cell = f"vec2({x} | ({y} << 16u), {z} | ({w} << 16u))"
    elif width < 4:
        shift = f"(i % {4 // width}u * {8 * width}u)"
        index, cell = f"i / {4 // width}u", f"{encode('value', dtype)} << {shift}"
        # Other threads write the rest of the word.
        statement = f"atomicAnd(&{{0}}, ~({(1 << 8 * width) - 1}u << {shift})); atomicOr(&{{0}}, cell);"
    store = _on_page(binding, pages, cells, index, statement)
    return f"fn {binding.name}(i: u32, value: {binding.value_type}) {{\n    let cell = {cell}; {store}\n}}"
