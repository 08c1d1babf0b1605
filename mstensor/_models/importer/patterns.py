"""Finds what exporters write as several ops and what is quicker as one: attention, and layers on quantised operands.

Layer norms, GELUs and batch norms need no pattern, since the planner fuses their ops as they stand.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from mstensor._models.importer.graph import GraphStep, OnnxGraph
from mstensor._models.importer.rules import OWN, RULES, Rule

ATTENTION = "WrittenOutAttention"
# The steps that a cache with spare room needs.
FUSED_ATTENTION, APPEND = "FusedAttention", "Append"
DEQUANTIZED = {op: f"Dequantized{op}" for op in ("Conv", "Gemm", "MatMul")}
_MOST_ON_SCORES = 8
_UNCHANGING = {"Cast", "Dropout", "Identity"}
# The ops that scores may pass through, and the inputs that can hold them.
_ON_SCORES: dict[str, Sequence[int]] = {"Add": (0, 1), "Mul": (0, 1), "Where": (1, 2)}
_ON_SCORES |= dict.fromkeys(("Cast", "Div", "Identity", "Max", "Reshape"), (0,))
_ARITIES = {"Cast": 1, "Identity": 1, "Where": 3}  # The others have two inputs.

# Steps in order, each with the position of the input that comes from the one before.
_Chain = list[tuple[GraphStep, int]]


def with_patterns(steps: Sequence[GraphStep], outputs: Sequence[str], numbers: Mapping[str, float]) -> list[GraphStep]:
    """The steps, with one in the place of each pattern. `numbers` has the stored scalars."""
    finder, needed, kept = _Finder(steps, outputs, numbers), set(filter(None, outputs)), []
    for step in reversed(steps):
        if not needed.isdisjoint(step.outputs):
            kept.append(finder.dequantized(step) or finder.attention(step) or step)
            needed.update(kept[-1].reads)
    return kept[::-1]


def operands_of(op: str) -> int:
    """How many inputs an op on an attention's scores has beside them."""
    return _ARITIES.get(op, 2) - 1


def _is_plain_dequantization(step: GraphStep) -> bool:
    is_plain = len(step.inputs) > 1 and not any(map(step.attributes.get, ("block_size", "output_dtype")))
    return step.op == "DequantizeLinear" and isinstance(step.action, Rule) and is_plain


class _Finder:
    def __init__(self, steps: Sequence[GraphStep], outputs: Sequence[str], numbers: Mapping[str, float]) -> None:
        self._makers = {name: step for step in steps for name in step.outputs if name}
        # Steps that are kept only for their results' shapes are never computed.
        self._readers = Counter([*outputs, *(name for step in steps if step.op != "Shape" for name in step.reads)])
        self._numbers = numbers

    def dequantized(self, layer: GraphStep) -> GraphStep | None:
        """The step that takes a layer's two operands as codes, each with its scale and its zero point."""
        if layer.op not in DEQUANTIZED or not isinstance(layer.action, Rule):
            return None
        sources = [maker for name in layer.inputs[:2] if (maker := self._makers.get(name))]
        if len(sources) < 2 or not all(map(_is_plain_dequantization, sources)):
            return None
        op, inputs = DEQUANTIZED[layer.op], [name for each in sources for name in (*each.inputs, "")[:3]]
        return layer._replace(
            op=op,
            kind=(layer.kind, *(each.kind for each in sources)),
            action=RULES[OWN, op],
            inputs=(*inputs, *layer.inputs[2:]),
            attributes=layer.attributes | {"axes": tuple(each.attributes.get("axis", 1) for each in sources)},
        )

    def attention(self, last: GraphStep) -> GraphStep | None:
        """The step for an attention that ends with this product."""
        after = self._from_softmax(last.inputs[0]) if last.op == "MatMul" and len(last.inputs) == 2 else []
        before = after and self._from_product(after[0].inputs[0], _MOST_ON_SCORES)
        if not after or not before:
            return None
        (product, _), *chain = before
        scalings = [self._scaling(name) for name in product.inputs]
        operands = [
            each[0][0].inputs[each[0][1]] if each else name for each, name in zip(scalings, product.inputs, strict=True)
        ]
        chain = [*scalings[0], *scalings[1], *chain]
        others = [name for step, at in chain for name in step.inputs[:at] + step.inputs[at + 1 :]]
        parts = [*(step for step, _ in (*scalings[0], *scalings[1], *before)), *after, last]
        inputs, softmax = (*operands, last.inputs[1], *others), after[0]
        attributes = {
            "on_scores": tuple((step.op, at) for step, at in chain),
            "axis": softmax.attributes.get("axis", -1 if softmax.opset >= 13 else 1),
            "casts": tuple(step.attributes.get("to") for step in parts if step.op == "Cast"),
        }
        places = {name: at for at, name in enumerate([*inputs, *(step.outputs[0] for step in parts)])}
        kind = tuple((step.kind, *map(places.get, step.inputs)) for step in parts)
        written = {"written": OnnxGraph(inputs, last.outputs, parts, {"": None})}
        rule, label = RULES[OWN, ATTENTION], f"the attention around {softmax.label}"
        return GraphStep(ATTENTION, label, kind, rule, last.opset, inputs, last.outputs, attributes, written)

    def _inner(self, name: str, readers: int = 1) -> GraphStep | None:
        """The step that gives a value, if only the pattern reads its results."""
        step = self._makers.get(name)
        is_inner = step and self._readers[name] == sum(self._readers[each] for each in step.outputs) == readers
        return step if is_inner and step and step.outputs[0] == name and step.inputs and all(step.inputs) else None

    def _from_softmax(self, name: str) -> list[GraphStep]:
        """The steps from a softmax to a value that is still its result."""
        steps, readers = list[GraphStep](), 1
        while step := self._inner(name, readers):
            steps.insert(0, step)
            name, readers = step.inputs[-1], 1
            if step.op == "Softmax":
                return steps
            # PyTorch writes this for the queries that may see no key, which get zeros from our attention too.
            test = self._inner(step.inputs[0]) if step.op == "Where" and len(step.inputs) == 3 else None
            if test and test.op == "IsNaN" and test.inputs == (name,) and self._numbers.get(step.inputs[1]) == 0:
                steps.insert(0, test)
                readers = 2
            elif step.op not in _UNCHANGING or len(step.inputs) > 1:
                break
        return []

    def _from_product(self, name: str, most: int) -> _Chain:
        if not most or not (step := self._inner(name)):
            return []
        if step.op == "MatMul" and len(step.inputs) == 2:
            return [(step, 0)]
        for at in _ON_SCORES.get(step.op, ()):
            is_plain = len(step.inputs) == operands_of(step.op) + 1 and "axis" not in step.attributes
            if is_plain and (chain := self._from_product(step.inputs[at], most - 1)):
                return [*chain, (step, at)]
        return []

    def _scaling(self, name: str) -> _Chain:
        """The multiplication of the queries or the keys by a number, if there is one."""
        step = self._inner(name)
        if step and step.op in ("Mul", "Div") and len(step.inputs) == 2:
            maker = self._makers.get(step.inputs[1])
            if step.inputs[1] in self._numbers or (maker and maker.op == "Sqrt"):
                return [(step, 0)]
        return []
