"""A Sphinx extension that writes the Python reference from the public names, and warns of any that has no docstring."""

import ast
import inspect
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.util import logging

import mstensor

# The names of `mstensor` itself are sorted into pages by the modules that define them. The first match counts.
_TOPICS = {
    "Tensor": "_tensor",
    "Creating tensors": "_functions.creation _functions.makers _functions.sampling",
    "Elementwise functions": "_functions.elementwise",
    "Reductions and scans": "_functions.reductions _functions.cumulative",
    "Shapes and indexing": "_functions.manipulation",
    "Sorting and searching": "_functions.ordering _functions.searching",
    "Data types": "_base.data_type _base.layout _functions.inspection _functions.quantization _base.records",
    "Gradients and compiling": "_transforms _functions.trees",
    "Other ops": "_functions",
    "Models and text": "_models _text",
    "Devices and monitoring": "_backends _base _io.profiles",
    "Files and sharing": "_io",
}


def setup(app: Sphinx) -> dict[str, bool]:
    """Sphinx's entry point."""
    app.connect("builder-inited", _write_pages)
    app.connect("autodoc-process-docstring", _require_docstring)
    app.connect("autodoc-process-signature", _signature_in_source)
    app.connect("doctree-read", _unlink_bool)
    app.connect("autodoc-process-bases", _public_bases)
    return {"parallel_read_safe": True}


def _write_pages(app: Sphinx) -> None:
    folder = Path(app.srcdir, "reference", "python")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    pages = {title.lower().replace(" ", "-"): text for title, text in _pages()}
    for name, text in pages.items():
        (folder / f"{name}.rst").write_text(text, "utf-8")
    index = _heading("Python API") + "The examples in this manual start with `import mstensor as mst`.\n\n"
    index += ".. toctree::\n   :maxdepth: 1\n\n" + "".join(f"   {name}\n" for name in pages)
    (folder / "index.rst").write_text(index, "utf-8")


def _pages() -> Iterator[tuple[str, str]]:
    public = {name: getattr(mstensor, name) for name in sorted({*mstensor.__all__, *mstensor._LAZY})}
    topics: dict[str, list[str]] = {title: [] for title in _TOPICS}
    constants = []
    for name, value in public.items():
        if callable(value):
            topics[_topic(value)].append(name)
        elif not inspect.ismodule(value):
            constants.append(name)
    for title, names in topics.items():
        yield title, _page(title, mstensor, names)
    values = "".join(f".. py:data:: mstensor.{name}\n   :value: {public[name]!r}\n\n" for name in constants)
    yield "Constants", _heading("Constants") + values
    for module in filter(inspect.ismodule, public.values()):
        yield module.__name__, _page(module.__name__, module, module.__all__)


def _topic(value: Any) -> str:
    module = value.__module__.removeprefix("mstensor.")
    matches = (title for title, prefixes in _TOPICS.items() if module.startswith(tuple(prefixes.split())))
    return next(matches, "Creating tensors" if module == "initializers" else "Other ops")


def _page(title: str, module: ModuleType, names: list[str]) -> str:
    text = _heading(title)
    if module is not mstensor:
        text += f".. automodule:: {module.__name__}\n\n"
    text += f".. currentmodule:: {module.__name__}\n\n"
    if len(names) > 1:
        text += ".. autosummary::\n   :signatures: none\n\n" + "".join(f"   {name}\n" for name in names) + "\n"
    for name in names:
        if inspect.isclass(value := getattr(module, name)):
            text += f".. autoclass:: {name}\n   :members:\n   :undoc-members:\n"
            if any(base.__name__ in names for base in value.__bases__):  # The base shows the members that they share.
                text += "   :show-inheritance:\n\n"
            else:
                text += "   :inherited-members: int, str, tuple, BaseException, Enum, IntEnum, StrEnum\n\n"
        else:
            text += f".. autofunction:: {name}\n\n"
    return text


def _heading(title: str) -> str:
    return f"{title}\n{'=' * len(title)}\n\n"


def _require_docstring(app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    """A record's fields and an enum's members are described by their class."""
    if kind != "attribute" and not any(lines):
        logging.getLogger(__name__).warning("%s has no docstring", name)


def _unlink_bool(app: Sphinx, page: Any) -> None:
    """In an annotation `bool` is Python's, and Sphinx would link it to `mstensor.bool`."""
    for link in list(page.findall(pending_xref)):
        if link["reftarget"] == "bool":
            link.replace_self(link.children)


def _public_bases(app: Sphinx, name: str, value: Any, options: Any, bases: list[Any]) -> None:
    """A base is shown by its name on this page, and not by its private module."""
    bases[:] = [f":py:class:`{base.__name__}`" for base in value.__bases__]


def _signature_in_source(
    app: Sphinx, kind: str, name: str, value: Any, options: Any, signature: str | None, result: str | None
) -> tuple[str, str] | None:
    """Evaluated annotations would spell out every alias, such as `Operand`, as a long union."""
    if value is mstensor.Tensor or (isinstance(value, type) and issubclass(value, int | str)):
        return "", ""  # Users do not call these classes.
    function = inspect.unwrap(value.__init__ if inspect.isclass(value) else value)
    if not inspect.isfunction(function) or not Path(function.__code__.co_filename).exists():
        return None
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if not isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    for parameters in definition.args.posonlyargs, definition.args.args:
        parameters[:] = [each for each in parameters if each.arg not in {"self", "cls"}]
    for each in ast.walk(definition.args):
        if isinstance(each, ast.arg) and isinstance(each.annotation, ast.Constant):  # A type in quotes.
            each.annotation = ast.Name(str(each.annotation.value))
    returns = "" if inspect.isclass(value) or definition.returns is None else ast.unparse(definition.returns)
    return f"({ast.unparse(definition.args)})", returns.strip("'")
