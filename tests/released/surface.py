"""Lists a release's public names. `python surface.py python` or `python surface.py java JAR` prints the stored form."""

import enum
import importlib
import inspect
import re
import subprocess
import sys
import zipfile

MODULES = "mstensor", "mstensor.initializers", "mstensor.vision", "mstensor.java"
_IMPLEMENTATION = {"__del__", "__post_init__", "__new__", "__subclasshook__", "__init_subclass__", "__replace__"}


def parameters(function):
    """Each as `name` or `name=default`, with `/`, `*` and `**` as in a definition."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return re.sub(r" at 0x\w+", "", str(signature.replace(parameters=bare, return_annotation=signature.empty)))


def _members(owner):
    for name in dir(owner):
        is_ours = any(name in vars(each) and each.__module__.startswith("mstensor") for each in owner.__mro__)
        member = inspect.getattr_static(owner, name)
        if is_ours and (not name.startswith("_") or (inspect.isfunction(member) and name.startswith("__"))):
            yield name, getattr(owner, name)
    for name in getattr(owner, "__dataclass_fields__", ()):
        yield name, None


def python_surface():
    """Each public name, with a function's parameters or an enum member's value."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in [*module.__all__, *(["Model"] if module.__name__ == "mstensor" else [])]:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = parameters(value) if inspect.isfunction(value) else ""
            if inspect.isclass(value) and issubclass(value, enum.Enum):
                found |= {f"{path}.{key}": f" = {each.value!r}" for key, each in value.__members__.items()}
            elif inspect.isclass(value):
                members = [(key, each) for key, each in _members(value) if key not in _IMPLEMENTATION]
                found |= {
                    f"{path}.{key}": parameters(each).replace("(tensor", "(self") if inspect.isfunction(each) else ""
                    for key, each in members
                }
    return found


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

    return {f"{name}: {line}" for name in public for line in inherited(name)}


if __name__ == "__main__":
    lines = java_surface(sys.argv[2]) if sys.argv[1] == "java" else map("".join, python_surface().items())
    print(*sorted(lines), sep="\n")
