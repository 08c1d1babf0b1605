"""Lists a release's public names, as its reference shows them. Run `python surface.py VERSION JAR` to store them."""

import enum
import importlib
import inspect
import re
import subprocess
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
# Python or a decorator calls these, and users do not.
_IMPLEMENTATION = re.compile(
    r"__(del|delattr|setattr|post_init|new|getnewargs|getstate|setstate|reduce_ex|replace|repr|sizeof)__"
)
# Programs reach their members through the one subclass of each.
_GENERATED_BASES = "com.mindspore.TensorOps", "com.mindspore.TensorFunctions"


def stored(language):
    """The lines of all releases. Each file has only what its release added or changed."""
    return [line for path in HERE.glob(f"{language}-*.txt") for line in path.read_text("utf-8").splitlines()]


def python_surface():
    """Each public name, with a function's parameters or an enum member's value."""
    return dict(_names_in(importlib.import_module("mstensor")))


def _names_in(module):
    for name in sorted({*module.__all__, *getattr(module, "_LAZY", ())}):
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        yield path, _parameters(value)
        if inspect.ismodule(value):
            yield from _names_in(value)
        elif isinstance(value, enum.EnumType):
            yield from ((f"{path}.{key}", f" = {each.value!r}") for key, each in value.__members__.items())
        elif inspect.isclass(value):
            yield from (
                (f"{path}.{key}", text) for key, text in _members(value) if f"{name}.{key}" != "Tensor.__init__"
            )


def _members(owner):
    for name in dir(owner):
        is_ours = any(name in vars(each) and each.__module__.startswith("mstensor") for each in owner.__mro__)
        is_function = inspect.isfunction(inspect.getattr_static(owner, name))
        is_special = is_function and name.startswith("__") and not _IMPLEMENTATION.fullmatch(name)
        if is_ours and (is_special or not name.startswith("_")):
            text = _parameters(getattr(owner, name))
            yield name, re.sub(r"^\(\w+", "(self", text) if is_function else text
    yield from ((name, "") for name in getattr(owner, "__dataclass_fields__", ()))


def _parameters(value):
    """A function's, each as `name` or `name=default`, with `/`, `*` and `**` as in a definition."""
    if not inspect.isfunction(value):
        return ""
    signature = inspect.signature(value)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return re.sub(r" at 0x\w+", "", str(signature.replace(parameters=bare, return_annotation=signature.empty)))


def java_surface(jar):
    """What compiled callers link against: each public class's members, inherited ones too."""
    with zipfile.ZipFile(jar) as archive:
        classes = [name[:-6] for name in archive.namelist() if re.fullmatch(r"com/(?!.*/internal/).*\.class", name)]
    command = ["javap", "-protected", "-constants", "-cp", str(jar), *classes]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    members, parents, public = {}, {}, []
    for head, body in re.findall(r"^(\w[^\n]*) \{\n(.*?)^\}", listing, re.MULTILINE | re.DOTALL):
        name = re.search(r"(?:class|interface) ([\w.$]+)", head)[1]
        lines = [re.sub(r"\b(final|synchronized|native) |\? extends ", "", line.strip()) for line in body.splitlines()]
        members[name] = [line for line in lines if ".internal." not in line]
        parents[name] = re.findall(r"extends (com\.mindspore[\w.$]+)", head)
        public += [name] * head.startswith("public")

    def inherited(name):
        return [*members.get(name, ()), *(line for parent in parents.get(name, ()) for line in inherited(parent))]

    return {f"{name}: {line}" for name in set(public) - set(_GENERATED_BASES) for line in inherited(name)}


if __name__ == "__main__":
    version, jar = sys.argv[1:]
    for language, lines in ("python", map("".join, python_surface().items())), ("java", java_surface(jar)):
        path = HERE / f"{language}-{version}.txt"
        path.unlink(missing_ok=True)
        path.write_text("".join(f"{line}\n" for line in sorted({*lines} - {*stored(language)})), "utf-8")
