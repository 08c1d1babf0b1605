"""The WGSL functions in `wgsl/`, of which a shader gets those that it calls."""

import re
from collections.abc import Container
from functools import cache
from importlib.resources import files
from string import Template

_FLOATS = (
    {"T": "f32", "U": "u32", "I": "i32", "BITS": 32, "FRACTION": 23, "BIAS": 127, "LIFT": 64, "SUFFIX": "u"},
    {"T": "f64", "U": "u64", "I": "i64", "BITS": 64, "FRACTION": 52, "BIAS": 1023, "LIFT": 512, "SUFFIX": "lu"},
)
_INTEGERS = [{"T": f"{sign}{bits}", "U": f"u{bits}", "BITS": bits} for sign in "iu" for bits in (32, 64)]
_CALL = re.compile(r"\b(\w+)\(")


def source(name: str) -> str:
    """The text of a file in `wgsl/`."""
    return files(__package__).joinpath("wgsl", name).read_text(encoding="utf-8")


def link(shader: str) -> str:
    """`shader` and the library functions that it needs. The others could name types that the adapter lacks."""
    functions = _functions()
    needed: dict[str, str] = {}
    unread = [shader]
    while unread:
        for name in _CALL.findall(unread.pop()):
            if name in functions and name not in needed:
                needed[name] = functions[name]
                unread.append(functions[name])
    return "\n".join([shader, *needed.values()])


def hasty_twin(functions: str) -> str:
    """Functions under their names plus `_hasty`, calling the library's twins. `wgsl/care.wgsl` explains them."""
    return _renamed(functions, {*_functions(), *_by_name(functions)})


def has_loops(shader: str) -> bool:
    return "for (" in link(shader)


@cache
def _functions() -> dict[str, str]:
    texts = [source("float32.wgsl"), source("elementary.wgsl"), source("casts.wgsl"), source("bytes.wgsl")]
    texts += [
        Template(source("float.wgsl") + source("rounding.wgsl")).substitute(_float_constants(each)) for each in _FLOATS
    ]
    texts += [Template(source("integer.wgsl")).substitute(each) for each in _INTEGERS]
    functions = _by_name("\n".join(texts))
    names = {*functions, "needs_care"}
    return functions | _by_name(_renamed("\n".join(functions.values()), names)) | _by_name(source("care.wgsl"))


def _by_name(text: str) -> dict[str, str]:
    return {found[1]: found[0] for found in re.finditer(r"^fn (\w+).*?^}", text, re.MULTILINE | re.DOTALL)}


def _renamed(text: str, names: Container[str]) -> str:
    return _CALL.sub(lambda call: f"{call[1]}_hasty(" if call[1] in names else call[0], text)


def _float_constants(row: dict[str, object]) -> dict[str, object]:
    bits, fraction, bias, lift = (int(str(row[key])) for key in ("BITS", "FRACTION", "BIAS", "LIFT"))

    def word(value: int) -> str:
        return f"{value:#x}{row['SUFFIX']}"

    def power(exponent: int) -> str:
        return word(exponent + bias << fraction)

    return {
        **row,
        "SIGN": word(1 << bits - 1),
        "INFINITY": power(bias + 1),
        "NAN": word((2 * bias + 1 << fraction) + (1 << fraction - 1)),
        "SPARE_BITS": bits - fraction - 1,
        "NORMAL": power(1 - bias),
        "LIFTED_NORMAL": power(1 - bias + lift),
        "ABSORBS_SUBNORMALS": power(fraction + 4 - bias),
        "ROOT_OF_NORMAL": power((1 - bias) // 2),
        "FOUR": power(2),
        "UP": f"{row['T']}(0x1p{lift})",
        "DOWN": f"{row['T']}(0x1p-{lift})",
        "THIRD_OF_RANGE": f"{row['T']}(0x1p{bias // 3})",
        "MOST_OF_RANGE": f"{row['T']}(0x1p{bias * 3 // 4})",
        "LIFTED_UNIT": f"{row['T']}(0x1p{lift + 1 - bias - fraction})",
        "UNITS_IN_LIFTED": f"{row['T']}(0x1p{bias + fraction - 1 - lift})",
    }
