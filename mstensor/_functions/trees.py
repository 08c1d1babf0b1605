"""Functions over tensors in lists, tuples, dicts and dataclasses."""

from collections.abc import Callable, Iterator
from typing import Any

from mstensor._base.errors import InvalidValueError
from mstensor._base.trees import branch_of


def tree_map(f: Callable[..., Any], tree: Any, /, *rest: Any) -> Any:
    """A tree like `tree` with `f` of each leaf, and of the leaves at the same place in the `rest`.

    Lists, tuples, dicts and dataclasses are branches, and dicts are matched by key. None stays None.
    """

    def mapped(path: str, own: Any, others: Any) -> Any:
        if (branch := branch_of(own)) is None:
            return None if own is None else f(own, *others)
        return branch.make([mapped(*each) for each in matched_parts(path, own, others)])

    return mapped("", tree, rest)


def named_leaves(tree: Any, *rest: Any, path: str = "") -> Iterator[tuple[str, Any, list[Any]]]:
    """Each leaf but None, with its keys and positions joined by dots, and with what the `rest` have at its place."""
    if branch_of(tree) is not None:
        for name, own, others in matched_parts(path, tree, rest):
            yield from named_leaves(own, *others, path=name)
    elif tree is not None:
        yield path, tree, list(rest)


def matched_parts(path: str, tree: Any, rest: Any) -> Iterator[tuple[str, Any, list[Any]]]:
    """The parts of one level of a tree, each with its path and with the like part of each of the `rest`."""
    own, others = _parts(tree), [_parts(each) for each in rest]
    assert own is not None
    for other, parts in zip(rest, others, strict=True):
        if parts is None or parts.keys() != own.keys():
            found = type(other).__name__
            if parts is not None:
                missing, extra = ([key for key in a if key not in b] for a, b in ((own, parts), (parts, own)))
                found += f" without {missing[:5]}" * bool(missing) + f" with the further {extra[:5]}" * bool(extra)
            raise InvalidValueError(
                f"expected trees of one form, with a {type(tree).__name__} of {len(own)} at {path or 'the top'}, "
                f"got a {found}"
            )
    for key, part in own.items():
        yield f"{path}.{key}" if path else str(key), part, [each[key] for each in others if each is not None]


def _parts(tree: Any) -> dict[Any, Any] | None:
    branch = branch_of(tree)
    return None if branch is None else dict(zip(branch.names or range(len(branch.parts)), branch.parts, strict=True))
