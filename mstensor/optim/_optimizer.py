"""What all optimisers share: the tree of parameters, the state, the compiled update and checkpoints."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence, ValuesView
from typing import Any, NamedTuple

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import float16, float64, int32, summed_in
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape
from mstensor._functions.creation import tensor
from mstensor._functions.makers import zeros, zeros_like
from mstensor._functions.searching import where
from mstensor._functions.trees import named_leaves
from mstensor._io.paths import PathLike
from mstensor._io.weights import load_weights, save_weights
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.compiling import compile
from mstensor._transforms.in_place import value_and_grad_in_place
from mstensor.optim._clipping import check_setting, clip_grad_norm, float_tensor, widened

_CHECKPOINT_VERSION = 1


class _Entry(NamedTuple):
    """A parameter. One that is tied stands at several places of the tree, and has the name of the first."""

    name: str
    parameter: Tensor
    places: list[int]

    def key(self, slot: str) -> str:
        return f"{self.name}.{slot}" if self.name else slot


class Optimizer(ABC):
    """The base of all optimisers, which update a tree of float tensors in place.

    `lr` and the other settings are plain attributes, which may change between steps. To write an optimiser of your
    own, subclass this and define `slots` and `rule`.
    """

    def __init__(self, parameters: Any, lr: float | Tensor, max_grad_norm: float | None = None) -> None:
        refuse_in_trace("a new optimiser", "make it outside the function")
        self._parameters = list(parameters) if isinstance(parameters, Iterator | ValuesView) else parameters
        self.lr, self.max_grad_norm = lr, max_grad_norm
        self._entries = _entries_of(self._parameters)
        self._leaves = {name: leaf for name, leaf, _ in named_leaves(self._parameters)}
        self._state: dict[str, Tensor] = {}
        # Not of a bound method, whose cycle would keep the state in memory until Python's collector runs.
        self._compiled_update = compile(Optimizer._update)
        self.check_settings()
        for entry in self._entries:
            if not entry.parameter._is_frozen:
                self._state_of(entry)

    @abstractmethod
    def slots(self) -> Sequence[str]:
        """Name each parameter's state tensors. `"step"` is an int32 count, and the rest have the parameter's shape."""

    @abstractmethod
    def rule(self, value: Tensor, gradient: Tensor, state: Mapping[str, Tensor], lr: float | Tensor) -> Tensor:
        """Return one parameter's new value, and update its `state` in place. The state starts as zeros."""

    def check_settings(self) -> None:
        """Raise if a setting is out of its range."""
        if not isinstance(self.lr, Tensor):
            check_setting("lr", self.lr)
        elif float_tensor("lr", self.lr).shape:
            raise InvalidValueError(f"expected a tensor without axes as lr, got the shape {self.lr.shape}")
        if self.max_grad_norm is not None:
            check_setting("max_grad_norm", self.max_grad_norm, fits=lambda each: each >= 0)

    @property
    def parameters(self) -> Any:
        """The tree that the optimiser was made with."""
        return self._parameters

    @property
    def state(self) -> dict[str, Tensor]:
        """The live state, by names such as `"dense.weight.exp_avg"`. Assigning a saved one copies its values in.

        As in torch, later steps change these tensors, so copy them to keep a snapshot.
        """
        return self._state

    @state.setter
    def state(self, saved: Mapping[str, Tensor]) -> None:
        self._restore(saved, ())

    def step(self, gradients: Any) -> None:
        """Update each parameter by its gradient. `gradients` is a tree of the same form as the parameters.

        A parameter that is frozen, or whose gradient is None, stays as it is, and so does its state.
        """
        by_name = {name: gradient for name, (gradient,) in self._own_leaves(gradients)}
        self._compiled_update(self, list(map(by_name.get, self._leaves)))

    def minimize(self, loss: Callable[[], Tensor]) -> Tensor:
        """Compute `loss()` and its gradient, update the parameters, and return the loss from before the update.

        `loss` takes no arguments: it uses the parameters directly, or through their model. A parameter that
        the loss does not depend on stays as it is.
        """
        if not callable(loss):
            raise InvalidTypeError(f"minimize expected a function that computes the loss, got {type(loss).__name__}")
        self._own_leaves()
        trained = [each for each in self._entries if not each.parameter._is_frozen]
        value, found = value_and_grad_in_place(loss, [each.parameter for each in trained])
        if trained and all(each is None for each in found):
            raise InvalidValueError(
                "minimize expected a loss that depends on the parameters, got one that does not: compute it inside "
                "the function, from the tensors that the optimiser was made with"
            )
        by_place = {entry.places[0]: gradient for entry, gradient in zip(trained, found, strict=True)}
        self._compiled_update(self, [by_place.get(at) for at in range(len(self._leaves))])
        return value

    def save(self, path: PathLike, extra: Mapping[str, Tensor] | None = None) -> None:
        """Write a checkpoint: one weights file with the parameters, the state, `lr` and any `extra` tensors."""
        state = {key: self._state[key] for key in self._specs() if key in self._state}
        groups = {"parameters": {each.name: each.parameter for each in self._entries}, "state": state}
        lr = self.lr if isinstance(self.lr, Tensor) else tensor(self.lr, float64, device="cpu")
        weights = {"checkpoint": tensor(_CHECKPOINT_VERSION, device="cpu"), "lr": lr}
        for group, tensors in (*groups.items(), ("extra", extra or {})):
            weights |= {f"{group}/{name}": each for name, each in tensors.items()}
        save_weights(path, weights)

    def load(self, path: PathLike) -> dict[str, Tensor]:
        """Restore a checkpoint, and return its extra tensors on `cpu`. One that does not fit changes nothing."""
        weights = load_weights(path, device="cpu")
        version = weights["checkpoint"].tolist() if weights.keys() >= {"checkpoint", "lr"} else None
        if version != _CHECKPOINT_VERSION:
            found = "other weights" if version is None else f"version {version}"
            raise InvalidValueError(
                f"cannot load {path}: expected an optimiser's checkpoint of version {_CHECKPOINT_VERSION}, got {found}"
            )
        parameters, state, extra = (
            {name.removeprefix(group): each for name, each in weights.items() if name.startswith(group)}
            for group in ("parameters/", "state/", "extra/")
        )
        own, lr = {each.name: each.parameter for each in self._entries}, float(weights["lr"])
        _check_saved("parameters", parameters, {name: (each.shape, each.dtype) for name, each in own.items()}, own)
        for entry in self._entries:
            if parameters[entry.name]._is_frozen:  # It may have had no state yet, and been unfrozen since.
                for key in filter(self._state.__contains__, map(entry.key, self._specs_of(entry))):
                    state.setdefault(key, zeros_like(self._state[key]))
        self._restore(state, [(own[name], each) for name, each in parameters.items()])
        if isinstance(self.lr, Tensor):
            self.lr[...] = lr
        else:
            self.lr = lr
        return extra

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled_update"}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _compiled_update=compile(Optimizer._update))

    def _own_leaves(self, *rest: Any) -> list[tuple[str, list[Any]]]:
        """Each parameter's name, with what like trees have at its place. The user may have changed the tree since."""
        found = []
        for name, leaf, others in named_leaves(self._parameters, *rest):
            # A trace may put a stand-in for one tensor in each of the places that hold it.
            if name not in self._leaves or (leaf is not self._leaves[name] and mode.capture is None):
                raise InvalidValueError(
                    f"expected the tensors that the optimiser was made with, got another as {name!r}: "
                    "write a new value with p[...] = value, or make a new optimiser"
                )
            found.append((name, others))
        return found

    def _update(self, given: Sequence[Any]) -> None:
        self.check_settings()
        gradients = [_gradient_of(each, given) for each in self._entries]
        if self.max_grad_norm is not None:
            gradients = clip_grad_norm(gradients, self.max_grad_norm)
        for entry, gradient in zip(self._entries, gradients, strict=True):
            if gradient is None:
                continue
            state, value, lr = self._state_of(entry), widened(entry.parameter), self.lr
            if isinstance(lr, Tensor):
                lr = lr.astype(value.dtype).to(value.device)
            remainder = state.pop("remainder", None)
            if remainder is not None:
                exact = value + remainder  # If it rounds to another number, the parameter was overwritten.
                value = where(exact.astype(float16) == entry.parameter, exact, value)
            updated = self.rule(value, gradient, state, lr)
            entry.parameter[...] = rounded = updated.astype(entry.parameter.dtype)
            if remainder is not None:
                remainder[...] = updated - rounded

    def _specs(self) -> dict[str, tuple[Shape, DataType]]:
        return {each.key(slot): spec for each in self._entries for slot, spec in self._specs_of(each).items()}

    def _specs_of(self, entry: _Entry) -> dict[str, tuple[Shape, DataType]]:
        """float16 would round small updates away, so what it cannot hold is carried to the next step."""
        shape, dtype = entry.parameter.shape, entry.parameter.dtype
        slots = *self.slots(), *["remainder"] * (dtype is float16)
        return {slot: ((), int32) if slot == "step" else (shape, summed_in(dtype)) for slot in slots}

    def _state_of(self, entry: _Entry) -> dict[str, Tensor]:
        """It is made at first need, so a frozen parameter costs no memory."""
        specs = self._specs_of(entry)
        for slot, (shape, dtype) in specs.items():
            if entry.key(slot) not in self._state:
                self._state[entry.key(slot)] = zeros(shape, dtype=dtype, device=entry.parameter.device)
        return {slot: self._state[entry.key(slot)] for slot in specs}

    def _restore(self, saved: Mapping[str, Tensor], others: Sequence[tuple[Tensor, Tensor]]) -> None:
        refuse_in_trace("a saved state for an optimiser", "load it outside the function")
        specs = self._specs()
        _check_saved("state", saved, specs, specs.keys() & self._state)
        for entry in self._entries:
            if any(entry.key(slot) in saved for slot in self._specs_of(entry)):
                self._state_of(entry)
        for own, value in (*others, *((self._state[key], each) for key, each in saved.items())):
            own[...] = value.to(own.device)


def _entries_of(parameters: Any) -> list[_Entry]:
    entries: dict[int, _Entry] = {}
    names = []
    for at, (name, leaf, _) in enumerate(named_leaves(parameters)):
        if not isinstance(leaf, Tensor) and isinstance(parameters, list) and _is_group(parameters[0]):
            raise InvalidTypeError("expected a tree of tensors, got parameter groups: make an optimiser for each")
        if leaf is parameters and not isinstance(leaf, Tensor):
            raise InvalidTypeError(f"expected a tree of tensors, such as model.parameters(), got {type(leaf).__name__}")
        if not (isinstance(leaf, Tensor) and leaf._is_frozen):
            float_tensor(f"parameter {name!r}", leaf)
        entries.setdefault(id(leaf), _Entry(name, leaf, [])).places.append(at)
        names.append(name)
    if not names:
        raise InvalidValueError("expected parameters to train, got none")
    if len(set(names)) != len(names):
        raise InvalidValueError(f"expected each parameter's name once, got {max(names, key=names.count)!r} again")
    return list(entries.values())


def _is_group(item: object) -> bool:
    return isinstance(item, dict) and "params" in item


def _gradient_of(entry: _Entry, given: Sequence[Any]) -> Tensor | None:
    """The sum of the gradients at a parameter's places, or None if it is to stay."""
    parameter, total = entry.parameter, None
    for part in () if parameter._is_frozen else (given[at] for at in entry.places):
        if part is None:
            continue
        if (float_tensor(f"gradient of {entry.name!r}", part).shape, part.device) != (
            parameter.shape,
            parameter.device,
        ):
            raise InvalidValueError(
                f"expected a gradient of shape {parameter.shape} on {parameter.device} for {entry.name!r}, "
                f"got one of shape {part.shape} on {part.device}"
            )
        wide = part.astype(summed_in(parameter.dtype))
        total = wide if total is None else total + wide
    return total


def _check_saved(what: str, saved: Any, specs: Mapping[str, tuple[Shape, DataType]], needed: Any) -> None:
    if not isinstance(saved, Mapping):
        raise InvalidTypeError(f"expected a dict of tensors as the {what}, got {type(saved).__name__}")
    if missing := sorted(each for each in needed if each not in saved):
        raise InvalidValueError(f"expected the optimiser's {what}, got one without {missing[:5]}")
    for name, each in saved.items():
        if name not in specs:
            raise InvalidValueError(f"expected the optimiser's {what}, got one with the further {name!r}")
        if not isinstance(each, Tensor) or (each.shape, each.dtype) != specs[name]:
            found = f"{each.dtype} of shape {each.shape}" if isinstance(each, Tensor) else type(each).__name__
            raise InvalidValueError(f"expected {specs[name][1]} of shape {specs[name][0]} as {name!r}, got {found}")
