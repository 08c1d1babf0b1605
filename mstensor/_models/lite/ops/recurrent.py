"""Recurrent layers, whose weights lie as ONNX's do."""

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import Node
from mstensor._models.lite.ops.rules import rule
from mstensor._models.lite.values import Value, apply_many, reshape


def _settings(recurrence: Value) -> dict[str, object]:
    directions, _, hidden = recurrence.of_rank(3).shape
    return {"hidden_size": hidden, "direction": "bidirectional" if directions == 2 else "forward"}


@rule("LSTM")
def _lstm(
    node: Node, x: Value, weight: Value, recurrence: Value, bias: Value, hidden: Value, cell: Value
) -> list[Value]:
    if unsupported := [name for name in ("zoneout_cell", "zoneout_hidden", "proj_size") if node[name]]:
        raise InvalidValueError(f"expected a plain LSTM, got one with {' and '.join(unsupported)}")
    bias = reshape(bias, [recurrence.length(0), -1])
    return apply_many("LSTM", 3, x, weight, recurrence, bias, None, hidden, cell, **_settings(recurrence))


@rule("GRU")
def _gru(
    node: Node, x: Value, weight: Value, recurrence: Value, bias: Value, hidden: Value, lengths: Value | None = None
) -> list[Value]:
    bias, lengths = reshape(bias, [recurrence.length(0), -1]), lengths and lengths.cast(np.int32)
    return apply_many("GRU", 2, x, weight, recurrence, bias, lengths, hidden, **_settings(recurrence))
