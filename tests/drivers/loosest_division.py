"""Makes every float division in a shader as wrong as WGSL allows, under pytest's `-p drivers.loosest_division`."""

import re
from dataclasses import replace

from mstensor._backends.gpu import adapters, pipelines

_TOKEN = re.compile(r"//.*|/(?!=)\s*")
_CONSTANT = re.compile(r"(f32\(|f64\()?[\d.][\w.+-]*\)?$")
_NAME = re.compile(r"[-~]?[\w.]*(<\w+>)?")


def loosened(shader):
    """`a / b` gains a factor of 1 - 2⁻²³, which with the roundings makes up to 2.5 ulp.

    The factor is written in `b`'s own type, and so is 1 for integers. Constants are left alone.
    """
    found = next((each for each in _TOKEN.finditer(shader) if not each[0].startswith("//")), None)
    if found is None:
        return shader
    end = _end_of_operand(shader, found.end())
    divisor = shader[found.end() : end]
    one = f"({divisor} * 0 + 1)"
    factor = "" if _CONSTANT.match(divisor) else f" * ({one} - {one} / 8388608)"
    return shader[: found.end()] + loosened(divisor) + factor + loosened(shader[end:])


def _end_of_operand(text, at):
    at = _NAME.match(text, at).end()
    while text[at] in "([":
        depth = 1
        while depth:
            at += 1
            depth += (text[at] in "([") - (text[at] in ")]")
        at = re.compile(r"[\w.]*").match(text, at + 1).end()
    return at


def pytest_configure():
    assemble, traits_of = pipelines.assemble, adapters.traits_of
    pipelines.assemble = lambda *args: loosened(assemble(*args))
    adapters.traits_of = lambda adapter: replace(traits_of(adapter), rounds_correctly=False)
