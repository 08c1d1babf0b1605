"""Runs a function once on stand-ins, and turns what it did into a trace."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import ref

from mstensor._base.errors import InvalidValueError
from mstensor._base.trees import containers_of, map_leaves
from mstensor._engine.outline import outline_of
from mstensor._ir.mode import mode
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.assembling import Assembler, Observations, new_values
from mstensor._transforms.capturing import Capturer, Shadow, evaluated, is_alive
from mstensor._transforms.rebuilding import Outputs
from mstensor._transforms.replaying import UNSUITED, Effect, Rebuild, Trace, shared_roots
from mstensor._transforms.state import matchers, slots
from mstensor._transforms.state.changes import (
    Change,
    changes_in,
    has_changed_in_place,
    restore,
    take_back_appended,
    without_tallies,
)
from mstensor._transforms.state.reach import ReachableState
from mstensor._transforms.state.slots import Slot
from mstensor._transforms.state.watching import watching
from mstensor._transforms.varying import Inputs

CONTAINERS = 0  # Among the pinned, it has the function get its very arguments.


class Invocation(NamedTuple):
    """One call of a compiled function."""

    arguments: tuple[Sequence[Any], dict[str, Any]]  # With tensors in the place of arrays.
    given: object  # As the caller gave them.
    tensors: Sequence[Tensor]


class SharedElementsError(Exception):
    """The function changed something that it also reaches in another way, which stand-ins and copies would not show."""

    def __init__(self, roots: set[int]) -> None:
        self.roots = roots  # The `id`s of the tensors' owners, or `CONTAINERS`.


class NumberNeededError(Exception):
    """The function cannot take a symbol for a number."""


class Tracer:
    """One attempt at a trace. If it fails, all that the function changed is as it was."""

    def __init__(self, call: Invocation, varying: Collection[object], pinned: Collection[int], symbols: bool) -> None:
        self._call, self._pinned = call, pinned
        self._capturer = Capturer()
        self._inputs = Inputs(self._capturer, varying, pinned, symbols)
        self._reach = ReachableState(self._inputs.add, self._capturer.show_names, varying)
        self._slots: list[Slot] = []
        self._changes: list[Change] = []
        self._effects: list[tuple[Slot, Effect]] = []  # Each with the slot of its holder.
        self._heirs: dict[Shadow, int] = {}  # The results that earlier slices of a replaced tensor are to show.
        self._is_reusable = True

    def run(self, f: Callable[..., Any]) -> tuple[Trace | None, Any]:
        """A trace for later calls, unless only this one can be served, and this call's result."""
        try:
            with self._tracing():
                outputs, rebuild = self._record(f)
                if not self._is_reusable:
                    self._complete_kept_tensors(outputs)
        except Exception as error:
            if self._inputs.numbers and type(error) is not SharedElementsError:
                raise NumberNeededError from error
            raise
        return self._first_call(outputs, rebuild)

    @contextmanager
    def _tracing(self) -> Iterator[None]:
        mode.capture = self._capturer
        try:
            with mode.set(lazy=True, recording=False):
                yield
        finally:
            mode.capture = None

    def _record(self, f: Callable[..., Any]) -> tuple[Outputs, Rebuild]:
        reach = self._reach
        try:
            args, kwargs = reach.start(f, *self._arguments()).held
            with watching(reach):
                result = f(*args, **kwargs)
            reach.follow_imports()
            self._slots = without_tallies(reach)
            self._changes = changes_in(self._slots) + take_back_appended(reach)
            return self._interpret(result)
        except BaseException as error:
            take_back_appended(reach)
            self._changes = changes_in(without_tallies(reach))
            if isinstance(error, InvalidValueError):  # Such as that a loss does not depend on its parameters.
                self._refuse_shared_elements()
            raise
        finally:
            restore(reach.slots, [each for each in self._changes if reach.may_assign(each.slot)])
            self._changes = []

    def _arguments(self) -> tuple[object, bool]:
        """Also whether they are copies."""
        copies = map_leaves(self._stand_in, self._call.arguments)
        return (self._call.arguments, False) if CONTAINERS in self._pinned else (copies, True)

    def _stand_in(self, leaf: object) -> object:
        if not isinstance(leaf, Tensor):
            return leaf
        stand_in = self._capturer.add_input(leaf)
        return leaf if id(leaf._root()) in self._pinned else stand_in

    def _interpret(self, result: object) -> tuple[Outputs, Rebuild]:
        """Note what the function returned and stored, and refuse what no replay could do."""
        reach = self._reach
        if self._inputs.numbers and reach.names.asks_type:
            raise NumberNeededError
        objects = (each for each in self._slots if each.access not in slots.CONTENTS and each.held is not slots.ABSENT)
        outputs = Outputs({id(each.held): each for each in objects if type(each.held) not in matchers.ATOMS})
        own = [each for each in self._changes if reach.may_assign(each.slot)]
        relabelled = [each.renew_state() and not each.was_made for each in self._capturer.captured]
        self._is_reusable = (
            len(own) == len(self._changes)
            and all(outputs.can_store(value) and not _has_grown(slot, value) for slot, value in own)
            and not has_changed_in_place(self._slots)
            and not any(relabelled)
        )
        # A first call may well read a file or draw numbers to make its weights.
        if (unseen := reach.unseen_input()) is not None and self._is_reusable:
            if not any(slot.value is None for slot, _ in own):
                raise InvalidValueError(
                    f"compile expected work that it can replay, got a function that reads {unseen}: "
                    "get the value outside, and pass it as an argument"
                )
            self._is_reusable = False
        for slot, value in own:
            assert slot.parent is not None
            assert slot.access.write is not None
            stored = outputs.stored(value, once=not self._is_reusable)
            self._effects.append((slot.parent, Effect(slot.access.write, 0, slot.key, stored)))
        rebuild = outputs.result(result)
        self._heirs = {each: outputs.add(each.base.owner) for each in self._shadows() if each.has_written_heir}
        self._refuse_shared_elements()
        # A symbol in an op's settings becomes an assumption when it is hashed.
        if self._inputs.numbers:
            hash(outline_of([*outputs.roots, *new_values(self._shadows())], (), exact=False)[0])
        return outputs, rebuild

    def _shadows(self) -> list[Shadow]:
        return [*self._capturer.inputs, *self._capturer.captured]

    def _unused(self) -> list[int]:
        pinned = self._pinned
        return [at for at, each in enumerate(self._call.tensors) if CONTAINERS in pinned or id(each._root()) in pinned]

    def _refuse_shared_elements(self) -> None:
        if self._changes and CONTAINERS not in self._pinned:
            given = [each for each, _ in containers_of(self._call.given) if not isinstance(each, tuple)]
            if len(set(map(id, given))) < len(given) or any(map(self._reach.has_reached, given)):
                raise SharedElementsError({CONTAINERS})
        brought = [*self._call.tensors, *(each.value for each in self._inputs.tensors)]
        sources: list[Any] = [*brought, *(each.source() for each in self._capturer.captured)]
        pairs = [(tensor, shadow) for tensor, shadow in zip(sources, self._shadows(), strict=True) if is_alive(tensor)]
        written = [at for at, (_, shadow) in enumerate(pairs) if shadow.is_written]
        if roots := shared_roots([tensor for tensor, _ in pairs], written, self._unused()):
            raise SharedElementsError(roots)

    def _complete_kept_tensors(self, outputs: Outputs) -> None:
        """Give their values to the tensors that the function computed and that objects of its making hold."""
        for tensor in list(self._capturer.made.values()):
            if tensor._node is not None and tensor._node.data is None:
                self._effects.append((self._slots[0], Effect(_take_value, 0, ref(tensor), outputs.result(tensor))))

    def _first_call(self, outputs: Outputs, rebuild: Rebuild) -> tuple[Trace | None, Any]:
        captured = [each for each in self._capturer.captured if each.is_alive]
        self._inputs.rely_on_captures({id(each.source()) for each in captured})
        reached = set(self._slots)
        containers = [each for each in self._reach.containers() if each in reached] if self._effects else []
        seen = Observations(self._slots, containers, self._effects, self._heirs, self._unused())
        assembler = Assembler(self._capturer, self._inputs, outputs, rebuild, seen)
        outside, made = ([each for each in captured if each.was_made is side] for side in (False, True))
        later = assembler.trace(outside, made) if self._is_reusable else None
        # What the function made and still holds must get its writes, though later calls take it for their own.
        first = later if later is not None and not made else assembler.trace(captured if new_values(made) else outside)
        values = first.guards.first_values(self._slots, self._call.given)
        self._slots.clear()
        if self._is_reusable:
            self._capturer.complete_constants()
        self._capturer.forget_values()
        tensors = list(self._call.tensors)
        result = first.call(values, tensors, [evaluated(each._value()) for each in tensors])
        if result is UNSUITED:
            raise InvalidValueError("compile expected tensors that keep their shapes and labels while it traces")
        return later, result


def _has_grown(slot: Slot, content: Any) -> bool:
    """A trace would never suit the next call."""
    return slot.access in slots.CONTENTS and len(content) != len(slot.value) and not slot.is_argument


def _take_value(_: object, reference: Callable[[], Tensor | None], result: Tensor) -> None:
    if (tensor := reference()) is not None and tensor._node is not None:
        tensor._swap(tensor._node, result._value())
