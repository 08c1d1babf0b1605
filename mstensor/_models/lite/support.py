"""Refuses a model for the ops that it holds."""

import re
from collections.abc import Collection, Iterable

from mstensor._base.errors import InvalidValueError

_TRAINING = re.compile(r"Grad|Backprop|Loss|CrossEntropy|^(Adam|Apply|SGD|Lamb|FusedSparse)")
_REMEDY = "A .ms file trains through Java's Graph.load and Model.build(graph, context, cfg)."


def check_supported(ops: Iterable[str], supported: Collection[str]) -> None:
    """Name every op that has no translation, at once."""
    missing = sorted(set(ops).difference(supported))
    if (training := [op for op in missing if _TRAINING.search(op)]) and "Adam" not in supported:
        raise training_error(", ".join([*training, *(op for op in missing if op not in training)]))
    if missing:
        raise InvalidValueError(f"expected a model of supported ops, got the unsupported {', '.join(missing)}")


def training_error(sign: str) -> InvalidValueError:
    return InvalidValueError(f"expected a model for inference, got a training graph, with {sign}. {_REMEDY}")
