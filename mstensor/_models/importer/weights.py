"""Tells a model's weights from its other stored tensors."""

from collections.abc import Iterator

from mstensor._base.dtypes import KINDS
from mstensor._ir.device import Device
from mstensor._models.importer.exporters import Origins
from mstensor._models.importer.graph import GraphStep, OnnxGraph
from mstensor._models.importer.placing import derived
from mstensor._models.importer.rules import SETTINGS, Rule
from mstensor._models.importer.values import spec_like

# The inputs that hold what training measures, and what no gradient may therefore change.
_STATISTICS = {"running_mean", "running_variance"}


def float_weights(graph: OnnxGraph, stored: list[str], device: Device, origins: Origins) -> list[str]:
    """Those of `stored` that are floats, but for settings such as scales, and literals such as an epsilon."""
    settings, learned, found = _settings(graph), origins.learned - statistics(graph), []
    for name in stored:
        value = graph.constants.get(name)
        if value is not None and not isinstance(value, list) and name not in settings:
            spec = spec_like(value, device)
            is_literal = spec.size == 1 and (name in origins.constant if spec.shape else name not in learned)
            if KINDS[spec.dtype] == "f" and spec.size and not is_literal:
                found.append(name)
    return found


def _settings(graph: OnnxGraph) -> set[str]:
    """The names that a rule reads on the host, and those that they follow from if no input's value has a part."""
    names, steps = {name for name, (_, form) in _uses(graph) if form in SETTINGS}, list(_all_steps(graph))
    stored = [
        name for each in (graph, *(g for step in steps for g in step.subgraphs.values())) for name in each.constants
    ]
    known = derived(steps, stored, through_shapes=True)
    for step in reversed(steps):
        if any(name in names and name in known for name in step.outputs if name):
            names.update(name for at, name in enumerate(step.inputs) if step.action.form(at) != "Spec")
    return names


def statistics(graph: OnnxGraph) -> set[str]:
    """The names that hold running statistics or the scales of quantised tensors."""
    return {name for name, (role, _) in _uses(graph) if role in _STATISTICS or role.endswith("_scale")}


def _uses(graph: OnnxGraph) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each name that a rule reads, with the name and the annotation of the parameter that it goes to."""
    for step in _all_steps(graph):
        if isinstance(step.action, Rule):
            yield from zip(step.inputs, step.action.inputs, strict=False)


def _all_steps(graph: OnnxGraph) -> Iterator[GraphStep]:
    for step in graph.steps:
        yield step
        for each in step.subgraphs.values():
            yield from _all_steps(each)
