"""Finds the slots that a traced function can read, each before the code that names it runs."""

import builtins
import dataclasses
import gc
import io
import operator
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Collection, ItemsView, Iterable, Iterator, MappingView
from contextvars import ContextVar
from functools import cache, cached_property, partial, partialmethod
from itertools import accumulate
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any
from weakref import CallableProxyType, ProxyType, ref

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.state import matchers, slots
from mstensor._transforms.state.names import Names, names_in
from mstensor._transforms.state.slots import ABSENT, Access, Slot
from mstensor._transforms.state.watching import Origin, origin_of

_MOST_SLOTS = 1 << 16
_MOST_GUARDED_ATOMS = 64
# Objects that only lead to others, and the attributes by which they do.
_WRAPPERS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    BuiltinFunctionType: ("__self__",),
    MethodWrapperType: ("__self__",),
    ProxyType: ("__init__",),  # A method is the only way to the object itself.
    CallableProxyType: ("__init__",),
    partial: ("func", "args", "keywords"),
    partialmethod: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
_CONTENTS: list[tuple[Any, Access]] = [
    (list, slots.LIST_CONTENT),
    (dict, slots.DICT_CONTENT),
    (MappingProxyType, slots.OTHER_ITEMS),
    (ItemsView, slots.OTHER_ITEMS),
    ((set, deque, MappingView), slots.OTHER_CONTENT),
]
_CACHED_FUNCTION = type(cache(id))
# Python uses these without code naming them.
_IMPLICIT = "__wrapped__", "__call__"
_OWN_STATE = "_guarded_state"  # The property by which one of our objects shows what can change outside its ops.


class ReachableState:
    """Listens to `watching`. `on_input` gets each slot of a number, a tensor or a built-in function, to guard it.

    `on_names` is called before code runs that may read a tensor's name.
    """

    def __init__(
        self, on_input: Callable[[Slot], None], on_names: Callable[[], None], varying: Collection[object]
    ) -> None:
        self.slots: list[Slot] = []
        self.names = names_in((lambda: None).__code__)._replace(attributes=set(_IMPLICIT))
        self.name_of: dict[Slot, str] = {}
        self._generators: list[tuple[Any, str]] = []
        self._asks_names = False
        self._unseen: str | None = None
        self._on_input, self._on_names, self._varying = on_input, on_names, varying
        self._waiting: deque[Slot] = deque()
        self._followed: dict[int, Slot] = {}
        self._holders: list[Slot] = []  # Of attributes.
        self._taken: set[tuple[int, object]] = set()
        self._functions: dict[CodeType, list[Slot]] = defaultdict(list)  # Those that have not run yet.
        self._imports: set[str] = set()
        self._started: set[CodeType] = set()
        self._defined: set[CodeType] = set()

    def start(self, function: object, arguments: object, are_copies: bool) -> Slot:
        """Follow the function and its arguments, and give the slot of those."""
        root = Slot(None, slots.ARGUMENTS, "arguments", arguments, is_argument=are_copies)
        self.slots.append(root)
        self._waiting.append(root)
        self._root(function)
        self._follow()
        return root

    def code_starts(self, frame: FrameType, is_users: bool) -> None:
        code = frame.f_code
        self._started.add(code)
        reached = self._functions.pop(code, [])
        for slot in reached:
            self._open(slot)
        if is_users:
            self._defined.update(each for each in code.co_consts if type(each) is CodeType)
            if code.co_freevars not in ((), ("__class__",)) and not reached and code not in self._defined:
                # It came through an object that shows nothing of what it holds.
                for each in gc.get_referrers(code):
                    if type(each) is FunctionType:
                        self._root(each)
            self._learn(names_in(code), frame.f_globals)
        self._follow()

    def called_back(self, frame: FrameType) -> None:
        code = frame.f_code
        if code.co_argcount and code.co_varnames[0] == "self" and not code.co_name.startswith("__"):
            self._root(frame.f_locals["self"])
            self._follow()

    def asks_level(self, logger: Any) -> None:
        self._add_setting(getattr(logger, "logger", logger), slots.LOGGER_LEVEL, "effective level")  # Or an adapter's.
        self._follow()

    def reads_unseen(self, what: str) -> None:
        self._unseen = what

    def reads_from(self, stream: object) -> None:
        if self.has_reached(stream):
            self.reads_unseen("a stream, a queue or a lock")

    def has_reached(self, value: object) -> bool:
        return id(value) in self._followed

    def containers(self) -> list[Slot]:
        """The first slot of each list, dict and dataclass, which guards do not tell from another of its form."""
        found = (each for each in self._followed.values() if each.parent is not None)
        return [each for each in found if isinstance(each.value, list | dict) or dataclasses.is_dataclass(each.value)]

    def unseen_input(self) -> str | None:
        """Something that the function has read and that no guard can follow."""
        if any(matchers.state_of_generator(each) != state for each, state in self._generators):
            return "a random generator that is not mstensor's"
        return self._unseen

    def may_assign(self, slot: Slot) -> bool:
        """Whether a change of a slot can be the function's own doing, and not another thread's."""
        name = self.name_of.get(slot)
        return slot.access.write is not None and (name is None or name in self.names.stored or self.names.is_reflective)

    def _learn(self, names: Names, namespace: dict[str, Any]) -> None:
        known = self.names
        attributes = names.attributes - known.attributes | names.assigned - known.assigned
        reflects = names.is_reflective and not known.is_reflective
        self.names = Names._make(old | new for old, new in zip(known, names, strict=True))  # type: ignore[operator]
        if "name" in names.attributes and not self._asks_names and _is_users_own(namespace.get("__name__")):
            self._asks_names, attributes = True, attributes | {"name"}
            self._on_names()
        if attributes or reflects:
            for slot in self._holders:
                self._add_attributes(slot, attributes)
        self._add_variables(namespace, (*namespace, *names.globals) if "globals" in names.globals else names.globals)
        # What a program has put among the built-in names, as `gettext.install` does.
        shared = vars(builtins)
        added = [name for name in names.globals & shared.keys() if not _is_pythons_own(shared[name])]
        self._add_variables(shared, added)
        packages = accumulate(str(namespace.get("__package__")).split("."), "{}.{}".format)
        for package in "", *packages:  # An import may be relative.
            self._imports.update(f"{package}.{name}".strip(".") for name in names.modules)
        self._imports.update(name.partition(".")[0] for name in names.modules)
        self.follow_imports()

    def _add_variables(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        if (scope := self._followed.get(id(namespace))) is None:
            self.slots.append(scope := Slot(None, slots.ROOT, id(namespace), namespace))
            self._followed[id(namespace)] = scope
        for name in names:
            self._add_once(scope, slots.VARIABLE, name, namespace)

    def follow_imports(self) -> None:
        """Follow the modules that the code imports, as far as they exist by now."""
        for name in self._imports & sys.modules.keys():
            self._root(sys.modules[name])
        self._follow()

    def _root(self, value: object) -> None:
        if id(value) not in self._followed:
            self.slots.append(slot := Slot(None, slots.ROOT, id(value), value))
            self._visit(slot)

    def _add(self, parent: Slot, access: Access, key: Any, is_argument: bool = False) -> Slot:
        if len(self.slots) >= _MOST_SLOTS:
            raise InvalidValueError(
                f"compile expected a function that reaches at most {_MOST_SLOTS:,} Python values, got more: "
                "pass the part that it needs as an argument"
            )
        self.slots.append(slot := Slot(parent, access, key, access.read(parent.held, key), is_argument))
        self._waiting.append(slot)
        return slot

    def _add_once(self, parent: Slot, access: Access, name: str, place: object, is_argument: bool = False) -> None:
        """`place` is the same for every way to this variable."""
        if (id(place), name) not in self._taken:
            self._taken.add((id(place), name))
            self.name_of[self._add(parent, access, name, is_argument)] = name

    def _add_setting(self, holder: object, access: Access, name: str) -> None:
        """Guard a value that a library reads of itself, where no code names it."""
        self.slots.append(root := Slot(None, slots.ROOT, id(holder), holder))
        self._add_once(root, access, name, holder)

    def _follow(self) -> None:
        while self._waiting:
            self._visit(self._waiting.popleft())

    def _visit(self, slot: Slot) -> None:
        value = slot.value
        kind = type(value)
        if kind in matchers.NUMBERS:
            self._on_input(slot)
        elif issubclass(kind, Tensor):
            self._on_input(slot)
            self._holders.append(slot)
            self._add_attributes(slot, self.names.attributes)
        elif kind in matchers.ATOMS or value is ABSENT:
            slot.matches = None if slot.is_argument else matchers.equal_to(value)
        elif issubclass(kind, tuple) or slot.access in slots.CONTENTS:
            self._add_items(slot)
            if kind not in (tuple, dict):
                self._add_class(kind)
        elif (first := self._followed.setdefault(id(value), slot)) is not slot:
            slot.twin = first
        elif kind is np.ndarray and value.dtype.hasobject:
            slot.matches = matchers.identical_to(value)
            self._add(slot, slots.OBJECT_ELEMENTS, None)
        elif issubclass(kind, matchers.BUFFERS) or _is_foreign_array(kind):
            slot.matches = matchers.with_elements_of(value)
        else:
            self._visit_object(slot)

    def _visit_object(self, slot: Slot) -> None:
        value = slot.value
        kind = type(value)
        content = next((access for kinds, access in _CONTENTS if issubclass(kind, kinds)), None)
        is_container = content is not None and value is not sys.modules
        is_record = dataclasses.is_dataclass(kind)
        if not slot.is_argument:
            # Each read of a method makes another.
            by_class = (
                is_container or kind in (MethodType, MethodWrapperType) or (is_record and slot.path in self._varying)
            )
            slot.matches = matchers.of_class(kind) if by_class else matchers.identical_to(value)
        if is_container and content is not None:
            self._add(slot, content, None, slot.is_argument)
        elif kind is _CACHED_FUNCTION and origin_of(value.__module__) is Origin.USER:
            self._add(slot, slots.CACHE_CONTENT, None)
        elif issubclass(kind, frozenset):
            self._add_keys(value)
        elif kind is ref:
            self._add(slot, slots.REFERENT, None)
        elif matchers.is_generator(kind):
            self._generators.append((value, matchers.state_of_generator(value)))
        elif issubclass(kind, Iterator) and not issubclass(kind, io.IOBase) and not hasattr(value, "__dict__"):
            self.reads_unseen("an iterator from outside")
        elif kind is operator.attrgetter:
            self._learn(self.names._replace(globals=set(), modules=set(), is_reflective=True), {})
        elif _class_of(value).__module__ == "decimal":
            self._add_setting(sys.modules["decimal"], slots.DECIMAL_SETTINGS, "decimal context")
        elif kind is ContextVar:
            self._add(slot, slots.CONTEXT_VALUE, None)
        elif kind is FunctionType:
            # Defaults are bound before the code starts, so by then it is too late for a substitute.
            for name in "__defaults__", "__kwdefaults__":
                if getattr(value, name) and origin_of(value.__module__) is Origin.USER:
                    self._add(slot, slots.FIELD if value.__code__ in self._started else slots.MEMBER, name)
            if value.__code__ in self._started:
                self._open(slot)
            else:
                self._functions[value.__code__].append(slot)
        elif kind is BuiltinFunctionType:
            self._on_input(slot)
        if _is_ours(kind) and hasattr(kind, _OWN_STATE):
            self._add(slot, slots.FIELD, _OWN_STATE)
        for name in _WRAPPERS.get(kind, ()):
            if not isinstance(getattr(value, name, sys), ModuleType):
                self._add(slot, slots.FIELD, name)
        if issubclass(kind, type):
            for base in value.__mro__[1:]:
                self._add_class(base)
        self._add_class(kind)
        if kind not in _WRAPPERS and (kind.__dictoffset__ or not is_container) and not _is_ours(kind):
            self._holders.append(slot)
            self._add_attributes(slot, self.names.attributes)
            # It stands for a guard on each name that is absent now.
            if _has_dict(value) and not (slot.is_argument and is_record) and _may_gain_attributes(value):
                self._add(slot, slots.ATTRIBUTE_COUNT, None)

    def _add_class(self, kind: type) -> None:
        if origin_of(kind.__module__) is Origin.USER:
            self._root(kind)

    def _add_items(self, slot: Slot) -> None:
        content = slot.value
        if isinstance(content, dict):
            self._add_keys(content)
        is_table = len(content) > _MOST_GUARDED_ATOMS and matchers.ATOMS.issuperset(
            map(type, matchers.items_of(content))
        )
        if is_table:
            slot.matches = matchers.with_atoms_of(content)
            return
        slot.matches = None if slot.is_argument else matchers.with_keys_of(content)
        for key in content if isinstance(content, dict) else range(len(content)):
            self._add(slot, slots.PART, key, slot.is_argument)

    def _add_keys(self, keys: Iterable[object]) -> None:
        """Follow the objects among a dict's keys or in a frozen set. The guard of the whole keeps them the same."""
        for key in keys:
            if isinstance(key, tuple):
                self._add_keys(key)
            elif type(key) not in matchers.ATOMS and not isinstance(key, Tensor):
                self._root(key)

    def _add_attributes(self, slot: Slot, names: Collection[str]) -> None:
        holder = slot.value
        kind = type(holder)
        if issubclass(kind, Tensor):
            if self._asks_names:
                self._add_once(slot, slots.TENSOR_NAME, "name", slot.held)
            return
        own = holder.__dict__ if _has_dict(holder) or issubclass(kind, threading.local) else {}
        is_class, is_part = issubclass(kind, type), slot.is_argument and dataclasses.is_dataclass(kind)
        is_users = origin_of(holder.__name__ if kind is ModuleType else _class_of(holder).__module__) is Origin.USER
        is_record = dataclasses.is_dataclass(kind) or kind is SimpleNamespace  # Their `==` and `repr` read every field.
        if is_record or (self.names.is_reflective and (is_users or kind.__module__ == "types")):
            members = [name for each in kind.__mro__ for name in vars(each)]
            names = {*names, *(name for name in (*own, *members) if not name.startswith("__"))}
        for name in names:
            if name in own or (name in self.names.assigned and _has_dict(holder) and is_users):
                access = slots.CLASS_ATTRIBUTE if is_class else slots.ATTRIBUTE
                self._add_once(slot, access, name, holder if is_class else own, is_part)
            if not name.startswith("__") and not is_class and (member := _member(kind, name)) is not None:
                self._add_once(slot, member, name, holder, is_part)

    def _open(self, slot: Slot) -> None:
        """Follow the closure of a function that runs."""
        function = slot.value
        for at, name in enumerate(function.__code__.co_freevars):
            if (place := (id(function.__closure__[at]), None)) not in self._taken:
                self._taken.add(place)
                is_empty = slots.cell_value(function.__closure__[at]) is ABSENT
                self.name_of[self._add(slot, slots.EMPTY_CELL if is_empty else slots.CELL, at)] = name


def _class_of(value: Any) -> type:
    return value if isinstance(value, type) else type(value)


def _has_dict(value: Any) -> bool:
    """Some of Python's own types, such as 3.12's `TypeVar`, have one and do not show it."""
    return bool(type(value).__dictoffset__) and hasattr(value, "__dict__")


def _is_ours(kind: type) -> bool:
    """Our own objects keep what changes in tensors."""
    return str(kind.__module__).startswith("mstensor.") and origin_of(kind.__module__) is not Origin.USER


def _is_pythons_own(value: object) -> bool:
    is_native = type(value) is BuiltinFunctionType or isinstance(value, type)
    return value is NotImplemented or value is Ellipsis or (is_native and value.__module__ in ("builtins", "io", "_io"))


def _is_users_own(module: object) -> bool:
    """Our optimisers are followed as users' code is, but the names that they read are no tensors'."""
    return origin_of(module) is Origin.USER and not str(module).startswith("mstensor.")


def _may_gain_attributes(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return origin_of(value.__name__) is Origin.USER
    return type(value) is not FunctionType and origin_of(_class_of(value).__module__) is not Origin.ASIDE


def _is_foreign_array(kind: type) -> bool:
    """Such as torch's, pandas' and Pillow's. An array that users wrote in Python shows its state in its attributes."""
    return (hasattr(kind, "__array__") and hasattr(kind, "shape")) or hasattr(kind, "__array_interface__")


def _member(kind: type, name: str) -> Access | None:
    """The way to an attribute that instances keep outside a dict, as with `__slots__`, C's fields and Java's."""
    found = next((vars(each)[name] for each in kind.__mro__ if name in vars(each)), None)
    if not hasattr(type(found), "__set__") or isinstance(found, property) or type(found).__dictoffset__:
        return None
    return slots.NATIVE_FIELD if type(found) is GetSetDescriptorType else slots.MEMBER
