"""What a weights file says beyond values: the tensors' order, layouts, freezing and quantisation, as one JSON text.

Format 1 is `{"version": 1, "tensors": {name: labels}}`, in the saved order. The labels may have a `layout`,
`frozen`, and a `quantization` of `num_bits`, `axis`, and the lists `zero_points` and `scales`.
"""

import json
from collections.abc import Mapping
from typing import Any

from mstensor._base.errors import InvalidValueError, MSTensorError
from mstensor._base.records import QuantParam
from mstensor._functions.quantization import check_storage, checked_quantization
from mstensor._tensor.tensor import Tensor

_VERSION = 1


def has_labels(weights: Mapping[str, Tensor]) -> bool:
    """Whether any tensor is more than its values."""
    return any(map(_labels, weights.values()))


def labels_text(weights: Mapping[str, Tensor]) -> str:
    """The text that `labelled` reads."""
    tensors = {name: _labels(tensor) for name, tensor in weights.items()}
    return json.dumps({"version": _VERSION, "tensors": tensors}, separators=(",", ":"))


def labelled(weights: dict[str, Tensor], text: bytes) -> dict[str, Tensor]:
    """`weights` in their saved order and with their labels. Another tool may have added or removed tensors since."""
    try:
        record = json.loads(text)
        if record["version"] != _VERSION:
            raise InvalidValueError(f"expected labels of format {_VERSION}, got {record['version']}: upgrade mstensor")
        known = {name: _apply(labels, weights[name]) for name, labels in record["tensors"].items() if name in weights}
    except MSTensorError:
        raise
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InvalidValueError(f"expected the tensors' labels, got damaged ones: {error!r:.200}") from None
    return known | weights


def _labels(tensor: Tensor) -> dict[str, Any]:
    labels: dict[str, Any] = {"layout": tensor.layout} if tensor.layout == "NHWC" else {}
    if tensor._is_frozen:
        labels["frozen"] = True
    if tensor._quantization is not None:
        params, axis = tensor._quantization
        labels["quantization"] = {
            "num_bits": params[0].num_bits,
            "axis": axis,
            "zero_points": [each.zero_point for each in params],
            "scales": [each.scale for each in params],
        }
    return labels


def _apply(labels: dict[str, Any], tensor: Tensor) -> Tensor:
    if (stored := labels.get("quantization")) is not None:
        pairs = zip(stored["zero_points"], stored["scales"], strict=True)
        params = [QuantParam(stored["num_bits"], zero_point, scale) for zero_point, scale in pairs]
        quantization = checked_quantization(params, stored["axis"], tensor.shape)
        check_storage(quantization, tensor.dtype)
        tensor._quantization = quantization
    if labels.get("frozen"):
        tensor.requires_grad = False
    return tensor._labelled(tensor.name, labels.get("layout"))
