"""Each Java application's own Python modules, found among its class loader's resources."""

from __future__ import annotations

import itertools
import threading
from functools import cached_property
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_loader
from types import ModuleType
from weakref import WeakSet

from mstensor.java._references import JavaReference

_numbers = itertools.count(1)


class ResourceLoader(SourceLoader):
    """One module's file. A package without `__init__.py` has none."""

    def __init__(self, application: Application, resource: str, is_empty: bool = False) -> None:
        self.application = application
        self._path = application.root + resource
        self._is_empty = is_empty

    def get_filename(self, fullname: str | None = None) -> str:
        return self._path

    def get_data(self, path: str) -> bytes:
        if self._is_empty and path == self._path:
            return b""
        loader = self.application.loader.get()
        resource = path.replace("\\", "/").removeprefix(self.application.root)
        stream = None if loader is None else loader.getResourceAsStream(resource)
        if stream is None:
            raise FileNotFoundError(f"expected a resource of a live class loader, got {path!r}")
        with stream:
            return bytes(stream.readAllBytes())


class Application:
    """A class loader. `modules` takes the place of `sys.modules` for it, once there are several."""

    def __init__(self, loader: JavaReference) -> None:
        self.loader = loader
        self.modules: dict[str, ModuleType] = {}
        self.folders: set[str] = set()  # Any folder of classes would pass for a top-level package, so only these do.
        self.companions: WeakSet[Application] = WeakSet()  # Where it looks next: mstensor's own class loader.
        self._lock = threading.RLock()

    @cached_property
    def root(self) -> str:
        """How its files' names begin. Tracebacks and `inspect` remember a source by that name, so each has its own."""
        number = next(_numbers)
        return "<class path>/" if number == 1 else f"<class path {number}>/"

    def find(self, name: str) -> ModuleSpec | None:
        """The module of that name, if the class loader has one."""
        stem = name.replace(".", "/")
        for resource in f"{stem}/__init__.py", f"{stem}.py":
            if self._has(resource):
                return spec_from_loader(name, ResourceLoader(self, resource))
        if name in self.folders or ("." in name and self._has(f"{stem}/")):
            return spec_from_loader(name, ResourceLoader(self, f"{stem}/__init__.py", is_empty=True))
        return None

    def has(self, name: str) -> bool:
        """Whether `load` would find a module."""
        return name in self.modules or self.find(name) is not None

    def load(self, name: str) -> ModuleType:
        """Import a module and its packages into `modules`."""
        package, _, last = name.rpartition(".")
        with self._lock:
            parent = self.load(package) if package else None
            if name in self.modules:
                return self.modules[name]
            if (spec := self.find(name)) is None or spec.loader is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            module = self.modules[name] = module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del self.modules[name]
                raise
            if parent is not None:
                setattr(parent, last, module)
            return module

    def _has(self, resource: str) -> bool:
        loader = self.loader.get()
        return loader is not None and loader.getResource(resource) is not None
