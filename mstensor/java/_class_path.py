"""Imports Python modules from Java's class path, so that they can ship inside an application's jar."""

import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from typing import Any

from mstensor.java._references import JavaReference

_ROOT = "<class path>/"


class _Source(SourceLoader):
    """One module's file among a class loader's resources. A package without `__init__.py` has none."""

    def __init__(self, owner: JavaReference, resource: str, is_empty: bool = False) -> None:
        self.owner = owner
        self._path = _ROOT + resource
        self._is_empty = is_empty

    def get_filename(self, fullname: str | None = None) -> str:
        return self._path

    def get_data(self, path: str) -> bytes:
        if self._is_empty and path == self._path:
            return b""
        loader = self.owner.get()
        stream = None if loader is None else loader.getResourceAsStream(path.replace("\\", "/").removeprefix(_ROOT))
        if stream is None:
            raise FileNotFoundError(f"expected a resource of a live class loader, got {path!r}")
        with stream:
            return bytes(stream.readAllBytes())


class _ClassPath(MetaPathFinder):
    """The last finder, so that installed packages come first. Later imports, as in a function's body, find it too."""

    def __init__(self) -> None:
        self._loaders: list[JavaReference] = []  # The latest caller's come first.
        self._found: dict[str, _Source] = {}
        self._folders: set[str] = set()  # Any folder of classes would pass for a package, so only these do.

    def prepare(self, module: str, references: Sequence[Any]) -> None:
        """Get ready for Java to import a module through these class loaders."""
        callers = [each for each in map(JavaReference, references) if each.get() is not None]
        known = [None, *(each.get() for each in callers)]
        self._loaders = callers + [each for each in self._loaders if each.get() not in known]
        if self not in sys.meta_path:
            sys.meta_path.append(self)
        if (source := _find(module, callers)) is None:
            return
        parts = module.split(".")
        self._folders.update(".".join(parts[:end]) for end in range(1, len(parts)))
        self._drop_modules_hidden_by(source.owner, parts[0])

    def _drop_modules_hidden_by(self, owner: JavaReference, package: str) -> None:
        """After a redeployment, or in another application, a module of the same name is another module."""
        loader = owner.get()
        others = [name for name, source in self._found.copy().items() if source.owner.get() != loader]
        hidden = {name.partition(".")[0] for name in others if name == package or _find(name, [owner])}
        for name in others:
            if name.partition(".")[0] in hidden:
                self._found.pop(name, None)
                sys.modules.pop(name, None)

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        parent = fullname.rpartition(".")[0]
        package = self._found.get(parent)
        if parent and package is None:
            return None
        owners = self._loaders if package is None else [package.owner]
        source = _find(fullname, owners)
        folder = fullname.replace(".", "/") + "/"
        if source is None and owners and (fullname in self._folders or (parent and _has(owners[0], folder))):
            source = _Source(owners[0], f"{folder}__init__.py", is_empty=True)
        if source is None:
            return None
        self._found[fullname] = source
        return spec_from_loader(fullname, source)


def _find(module: str, owners: Sequence[JavaReference]) -> _Source | None:
    stem = module.replace(".", "/")
    for owner in owners:
        for resource in f"{stem}/__init__.py", f"{stem}.py":
            if _has(owner, resource):
                return _Source(owner, resource)
    return None


def _has(owner: JavaReference, resource: str) -> bool:
    loader = owner.get()
    return loader is not None and loader.getResource(resource) is not None


CLASS_PATH = _ClassPath()
