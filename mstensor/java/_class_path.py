"""Imports Python modules from Java's class path, so that they can ship inside an application's jar.

One application's modules are ordinary ones. With several, a name may mean another module in each, so each keeps its
own. An `import` statement then gives the caller's, and `sys.modules` holds stand-ins for lookups by name, as pickle's.
"""

import builtins
import pkgutil
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from types import FrameType, ModuleType
from typing import Any

import jpype

from mstensor.java._applications import Application, ResourceLoader
from mstensor.java._references import JavaReference


class _StandIn(ModuleType):
    """Passes for the calling application's module of its name."""

    __module__ = ModuleType.__module__  # So that `compile` follows its attributes.

    def __getattribute__(self, name: str) -> Any:
        # Others, such as `inspect`, look at all of `sys.modules`, which must import nothing.
        # `import_module` skips its own look if another application's thread has just imported the same name.
        caller, own_name = sys._getframe(1).f_globals, object.__getattribute__(self, "__name__")
        is_used = isinstance(caller.get("__loader__"), ResourceLoader) and not name.startswith("__")
        if "importlib" in caller.get("__name__", "") or (is_used and CLASS_PATH.has(own_name)):
            return getattr(CLASS_PATH.load(own_name), name)
        module = _unwrapped(self)
        return object.__getattribute__(self, name) if module is self else getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(CLASS_PATH.load(object.__getattribute__(self, "__name__")), name, _unwrapped(value))


def _unwrapped(value: Any) -> Any:
    """For a stand-in, the caller's module if that has been imported."""
    if type(value) is not _StandIn:
        return value
    name = object.__getattribute__(value, "__name__")
    return value if (owner := CLASS_PATH.owner_of(name)) is None else owner.modules.get(name, value)


class _StandInLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        CLASS_PATH.load(module.__name__)


class _ClassPath(MetaPathFinder):
    """The last finder, so that installed packages come first. Later imports, as in a function's body, find it too."""

    def __init__(self) -> None:
        self._applications: list[Application] = []  # The latest caller's come first.
        self._only: Application | None = None  # The one whose modules are in `sys.modules`.
        self._are_apart = False
        self._usual_import = builtins.__import__
        self._asking = threading.local()
        self._lock = threading.RLock()

    def resolve(self, name: str, references: Sequence[Any]) -> object:
        """What `module` or `module:name` means to the application that has these class loaders."""
        module = name.partition(":")[0]
        callers = self._applications_of(references)
        outer, self._asking.callers = getattr(self._asking, "callers", ()), callers
        try:
            if (owner := next((each for each in callers if each.has(module)), None)) is not None:
                parts = module.split(".")
                owner.folders.update(".".join(parts[:end]) for end in range(1, len(parts)))
                self._admit(owner)
                builtins.__import__(module)
            return _unwrapped(pkgutil.resolve_name(name if ":" in name else f"{name}:"))
        finally:
            self._asking.callers = outer

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        parent = fullname.rpartition(".")[0]
        if parent and not _is_ours(sys.modules.get(parent)):
            return None
        if (owner := self.owner_of(fullname)) is None or (spec := owner.find(fullname)) is None:
            return None
        self._admit(owner)
        return ModuleSpec(fullname, _StandInLoader()) if self._are_apart else spec

    def owner_of(self, name: str) -> Application | None:
        """The application whose module the caller means."""
        package = name.partition(".")[0]
        return next((each for each in self._likely_callers() if each.has(package)), None)

    def has(self, name: str) -> bool:
        """Whether `load` would find a module."""
        return (owner := self.owner_of(name)) is not None and owner.has(name)

    def load(self, name: str) -> ModuleType:
        """The caller's own module, while applications are kept apart."""
        if (owner := self.owner_of(name)) is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        package = name
        while package and owner.has(package):
            if type(sys.modules.get(package)) is not _StandIn:
                sys.modules[package] = _StandIn(package)
            package = package.rpartition(".")[0]
        return owner.load(name)

    def _applications_of(self, references: Sequence[Any]) -> list[Application]:
        with self._lock:
            known = [each for each in self._applications if each.loader.get() is not None]
            callers: list[Application] = []
            for loader in map(JavaReference, references):
                if (alive := loader.get()) is not None:
                    same = (each for each in (*callers, *known) if each.loader.get() == alive)
                    callers.append(next(same, None) or Application(loader))
            self._applications = list(dict.fromkeys([*callers, *known]))
            if self not in sys.meta_path:
                sys.meta_path.append(self)
        for each in callers:
            each.companions.update(callers[callers.index(each) + 1 :])
        return callers

    def _admit(self, application: Application) -> None:
        """Take the first application's modules out of `sys.modules` when a second comes, as after a redeployment."""
        with self._lock:
            if self._are_apart or self._only is application:
                return
            first, self._only = self._only, application
            found = {name: each for name, each in sys.modules.copy().items() if _is_ours(each)}
            if first is None or first.loader.get() is None or not found:
                for name in found:
                    del sys.modules[name]
                return
            first.modules.update(found)
            sys.modules.update({name: _StandIn(name) for name in found})
            self._only, self._are_apart = None, True
            self._usual_import, builtins.__import__ = builtins.__import__, self._import

    def _likely_callers(self) -> Iterator[Application]:
        """Other applications come in only where nothing shows who calls, as in a thread that a library started."""
        known: list[Application] = []
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_code is not _ClassPath.resolve.__code__:
            if isinstance(loader := frame.f_globals.get("__loader__"), ResourceLoader):
                known += loader.application, *loader.application.companions
                break
            frame = frame.f_back
        asking = getattr(self._asking, "callers", ())
        yield from (*known, *asking)
        # Java's shared threads, such as the common pool's, have the system's loader whoever uses them.
        if asking:
            system = jpype.JClass("java.lang.ClassLoader").getSystemClassLoader()
            known += [each for each in asking if each.loader.get() != system]
        alive = [(each, loader) for each in self._applications if (loader := each.loader.get()) is not None]
        if len(alive) > 1:
            context = jpype.JClass("java.lang.Thread").currentThread().getContextClassLoader()
            yield from (each for each, loader in alive if loader == context)
        if not known:
            yield from (each for each, _ in alive)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """`__import__`. It takes none of Python's locks for our modules, as those could deadlock with their own."""
        if level and globals and isinstance(globals.get("__loader__"), ResourceLoader):
            name = resolve_name("." * level + name, globals["__package__"])
        elif level or not self._is_on_class_path(name.partition(".")[0]):
            return self._usual_import(name, globals, locals, fromlist, level)
        module = self.load(name)
        if not fromlist:
            return self.load(name.partition(".")[0])
        owner = self.owner_of(name)
        for each in getattr(module, "__all__", ()) if "*" in fromlist else fromlist:
            if not hasattr(module, each) and owner is not None and owner.has(f"{name}.{each}"):
                setattr(module, each, self.load(f"{name}.{each}"))
        return module

    def _is_on_class_path(self, package: str) -> bool:
        if type(sys.modules.get(package)) is _StandIn:
            return True
        if package in sys.modules or self.owner_of(package) is None:
            return False
        return isinstance(getattr(find_spec(package), "loader", None), _StandInLoader)


def _is_ours(module: object) -> bool:
    """It reads no attribute, since that would load a lazy module."""
    if type(module) is _StandIn:
        return True
    is_module = issubclass(type(module), ModuleType)
    return is_module and isinstance(object.__getattribute__(module, "__dict__").get("__loader__"), ResourceLoader)


CLASS_PATH = _ClassPath()
