"""Recurrent layers, whose weights lie as ONNX's do."""

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.rules import check_shape, rule
from mstensor._models.lite.values import LiteValue, apply, apply_many, padded, reshape, sliced, squeeze


def _layer(
    op: str,
    x: LiteValue,
    weight: LiteValue,
    recurrence: LiteValue,
    bias: LiteValue,
    lengths: LiteValue | None,
    *states: LiteValue,
) -> list[LiteValue]:
    """A state may have any shape that holds its numbers."""
    directions, _, hidden = recurrence.of_rank(3).shape
    if directions not in (1, 2) or not isinstance(hidden, int):
        raise InvalidValueError(f"expected weights of a fixed size for one or two directions, got {recurrence.shape}")
    rows, (_, batch, width) = hidden * (4 if op == "LSTM" else 3), x.of_rank(3).shape
    bias = reshape(bias, [recurrence.length(0), 2 * rows])
    check_shape("weights of the input", weight, (directions, rows, width))
    check_shape("weights of the state", recurrence, (directions, rows, hidden))
    if lengths:
        check_shape("lengths", lengths, (batch,))
    starts = [reshape(state, [recurrence.length(0), x.length(1), hidden]) for state in states]
    settings = {"hidden_size": hidden, "direction": "bidirectional" if directions == 2 else "forward"}
    return apply_many(op, 1 + len(states), x, weight, recurrence, bias, lengths, *starts, **settings)


@rule("LSTM")
def _lstm(node: LiteNode, x: LiteValue, *operands: LiteValue) -> list[LiteValue]:
    if unsupported := [name for name in ("zoneout_cell", "zoneout_hidden", "proj_size") if node[name]]:
        raise InvalidValueError(f"expected a plain LSTM, got one with {' and '.join(unsupported)}")
    if len(operands) == 3:
        hidden, cell, flat = operands
        y, *states = _lstm(node, x, *_from_mindspore(node, reshape(flat, [-1])), hidden, cell)
        return [squeeze(y, [1]), *states]
    weight, recurrence, bias, hidden, cell = operands
    return _layer("LSTM", x, weight, recurrence, bias, None, hidden, cell)


def _from_mindspore(node: LiteNode, flat: LiteValue) -> list[LiteValue]:
    """Both weights and the biases, from the one vector in which MindSpore's cells export them."""
    if node["num_layers"] > 1 or node["bidirectional"]:
        raise InvalidValueError("expected MindSpore's LSTM with one layer and one direction in each node, got more")
    width, size = node["input_size"], node["hidden_size"]
    flat = padded(flat, [(0, 8 * size)])  # Up to two biases follow the weights. Zeros stand in for the others.

    def gates(start: int, columns: int, parts: int = 1) -> LiteValue:
        piece = sliced(flat, {0: (4 * size * start, 4 * size * (start + columns * parts), 1)})
        reordered = apply("Gather", reshape(piece, [parts, 4, -1]), [0, 3, 1, 2], axis=1)  # From i, f, c, o.
        return reshape(reordered, [1, -1, columns])

    return [gates(0, width), gates(width, size), gates(width + size, 1, parts=2)]


@rule("GRU")
def _gru(
    node: LiteNode,
    x: LiteValue,
    weight: LiteValue,
    recurrence: LiteValue,
    bias: LiteValue,
    hidden: LiteValue,
    lengths: LiteValue | None = None,
) -> list[LiteValue]:
    return _layer("GRU", x, weight, recurrence, bias, lengths and lengths.cast(np.int32), hidden)
