"""WGSL expressions for the real dtypes. Types that WGSL lacks are computed in 32 bits and narrowed after each op."""

import re
from collections.abc import Sequence

import numpy as np

from mstensor._base.data_type import TYPE_ROWS, DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, WIDTHS, bool_, float16, float32, float64, int32, uint32
from mstensor._ir.op import Elementwise
from mstensor._ops.table import CONVERT

_WORD_TYPES = {"i32": int32, "u32": uint32, "f32": float32}


def wgsl_type(dtype: DataType) -> str:
    return TYPE_ROWS[dtype].wgsl


def widened(dtype: DataType) -> DataType:
    """The dtype that stores what kernels compute `dtype` in."""
    return _WORD_TYPES.get(wgsl_type(dtype), dtype)


def form(op: Elementwise, dtype: DataType) -> str | None:
    """The op table's expression for operands of `dtype`, if it has one."""
    letters = {float64: "d", float16: "hf"}.get(dtype, KINDS[dtype])
    return next((text for kinds, text in op.wgsl.items() if any(each in kinds for each in letters)), None)


def apply(op: Elementwise, args: Sequence[str], operands: DataType, result: DataType) -> str:
    """`op` of the variables `args`, whose type is `operands`."""
    if op is CONVERT:
        return cast(args[0], operands, result)
    names = dict(zip("abc", args, strict=False), T=wgsl_type(operands))
    text = re.sub(r"\b[abc]\b|(?<![A-Z])T\b", lambda found: names[found[0]], form(op, operands) or "")
    return f"u32({text})" if result is bool_ else _narrowed(text, result)


def cast(value: str, source: DataType, target: DataType) -> str:
    """The variable `value` in another dtype, as NumPy casts on x86-64."""
    old, new = wgsl_type(source), wgsl_type(target)
    if source is target:
        return value
    if target is bool_:
        return f"u32(!is_zero_{old}({value}))" if KINDS[source] == "f" else f"u32({value} != {old}(0))"
    if KINDS[source] == "f" and KINDS[target] != "f":
        bits = new[1:]
        in_range = f"less_{old}(abs_{old}({value}), {old}(0x1p{int(bits) - 1}))"
        signed = f"{new}(select(~i{bits}({(1 << int(bits) - 1) - 1}), i{bits}({value}), {in_range}))"
        if KINDS[target] == "u" and WIDTHS[target] >= 4:
            return f"select({new}({value}), {signed}, is_negative_{old}({value}))"
        return _narrowed(signed, target)
    if KINDS[source] == "f" and old != new:
        return _narrowed(f"{new}_from_{old}({value})", target)
    if KINDS[target] == "f":
        return _narrowed(f"{new}({value})", target)
    # The width changes first: wgpu's compiler would extend by the new type's sign.
    resized = f"{new}({old[0]}{new[1:]}({value}))"
    # Mesa 22 wrongly simplifies a comparison of what it can see was widened.
    return f"({resized} + {new}(params.zero))" if WIDTHS[source] < WIDTHS[target] == 8 else _narrowed(resized, target)


def _narrowed(value: str, dtype: DataType) -> str:
    return value if WIDTHS[dtype] >= 4 else decode(encode(value, dtype), dtype)


def decode(word: str, dtype: DataType) -> str:
    """The 8- or 16-bit element in the low bits of a `u32`."""
    spare = 32 - 8 * WIDTHS[dtype]
    if dtype is float16:
        return f"from_half({word})"
    if KINDS[dtype] == "i":
        return f"(i32(({word}) << {spare}u) >> {spare}u)"
    bits = f"(({word}) & {0xFFFFFFFF >> spare}u)"
    return f"u32({bits} != 0u)" if dtype is bool_ else bits


def encode(value: str, dtype: DataType) -> str:
    """An 8- or 16-bit element as a `u32` whose other bits are 0."""
    return f"to_half({value})" if dtype is float16 else f"(u32({value}) & {(1 << 8 * WIDTHS[dtype]) - 1}u)"


def scalar_params(name: str, dtype: DataType) -> list[str]:
    """The parameters that carry a scalar."""
    return [name, f"{name}_high"] if WIDTHS[dtype] == 8 else [name]


def scalar_words(value: object, dtype: DataType) -> list[int]:
    """The values of those parameters."""
    words: list[int] = np.array(value, NUMPY_TYPES[widened(dtype)], ndmin=1).view(np.uint32).tolist()
    return words


def scalar(name: str, dtype: DataType) -> str:
    """The scalar that those parameters carry."""
    bits = f"u64(params.{name}) | (u64(params.{name}_high) << 32u)" if WIDTHS[dtype] == 8 else f"params.{name}"
    return f"bitcast<{wgsl_type(dtype)}>({bits})"
