"""A program that follows a release's manual keeps working.

`surface.py` writes the text files. Release 0.1.0 had no reference, so its files have only the names in its pages.
A break that CHANGELOG.md lists, or a new default that gives the same results, is edited into the files by hand.
"""

import re

import pytest
from released.surface import java_surface, python_surface, stored

from mstensor.java._interop import jar


def parsed(parameters):
    """The positional parameters, those that can be named, and the defaults."""
    items = re.findall(r"(\*{0,2}\w*|/)(?:=(<.*?>|\(.*?\)|[^,]*))?(?:, |$)", parameters[1:-1])
    names = [name for name, _ in items if name]
    stars = [at for at, name in enumerate(names) if name.startswith("*")]
    positional = [name for name in names[: stars[0] if stars else None] if name != "/"]
    named = {name for name in names[names.index("/") if "/" in names else 0 :] if name not in ("/", "*")}
    return positional, named, {name: default for name, default in items if default}


def accepts_every_call(new, old):
    (old_places, old_named, old_defaults), (places, named, defaults) = parsed(old), parsed(new)
    if len(places) < len(old_places) or not old_named <= named:
        return False
    renamed = dict(zip(old_places, places, strict=False))
    added = {each for each in {*places, *named} - {*renamed.values(), *old_named} if not each.startswith("*")}
    return (
        all(renamed[name] == name for name in old_named & renamed.keys())
        and all(defaults.get(renamed.get(name, name)) == default for name, default in old_defaults.items())
        and added <= defaults.keys()
    )


def test_python_programs_keep_working():
    today, broken = python_surface(), []
    for line in stored("python"):
        name, old = re.fullmatch(r"([\w.]+)(.*)", line).groups()
        new = today.get(name)
        if new is None or not (accepts_every_call(new, old) if old.startswith("(") else new == old):
            broken.append((line, new))
    assert stored("python")
    assert broken == []


def test_java_programs_keep_linking():
    assert stored("java")
    assert sorted(set(stored("java")) - java_surface(jar())) == []


@pytest.mark.parametrize(
    ("new", "is_accepted"),
    [
        ("(y, /, axis=0, keep=False, *, more=1)", True),
        ("(x, /, axis=1, *, keep=False)", False),
        ("(x, /, *, axis=0, keep=False)", False),
        ("(x, /, keep=False, axis=0)", False),
        ("(x, /, axis=0, *, keep=False, more)", False),
        ("(x, /, axis=0)", False),
    ],
)
def test_a_break_is_noticed(new, is_accepted):
    assert accepts_every_call(new, "(x, /, axis=0, *, keep=False)") is is_accepted
