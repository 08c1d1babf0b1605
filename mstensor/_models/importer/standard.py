"""What the `onnx` package knows of the standard's ops. Importing it is slow, so only a node without a rule asks."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, NodeProto, helper

from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape


@lru_cache(1024)
def _schema(op: str, opset: int, domain: str) -> Any:
    try:
        return onnx.defs.get_schema(op, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def changed_after(op: str, known: int, opset: int) -> bool:
    """Whether a standard op may mean something else in `opset` than in `known`."""
    schema = _schema(op, opset, "")
    return opset > onnx.defs.onnx_opset_version() or bool(schema and schema.since_version > known)


def has_body(op: str, opset: int, domain: str) -> bool:
    """Whether ONNX defines the op by others."""
    schema = _schema(op, opset, domain) if domain or opset <= onnx.defs.onnx_opset_version() else None
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def body_of(
    node: NodeProto, opset: int, types: Sequence[tuple[int, Shape] | None]
) -> tuple[FunctionProto, Iterable[AttributeProto]]:
    """That definition for inputs of these types and shapes, and the defaults of the op's attributes."""
    schema = _schema(node.op_type, opset, node.domain)
    if schema.has_context_dependent_function:
        protos = [helper.make_tensor_type_proto(*each) if each else onnx.TypeProto() for each in types]
        protos += [onnx.TypeProto()] * (len(node.input) - len(protos))
        version = _nearest(schema.context_dependent_function_opset_versions, opset)
        try:
            text = schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), [each.SerializeToString() for each in protos]
            )
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError) as error:
            raise InvalidValueError(f"expected inputs and attributes that ONNX allows, got: {error}") from error
    else:
        text = schema.get_function_with_opset_version(_nearest(schema.function_opset_versions, opset))
    if not text:
        raise InvalidValueError("expected inputs and attributes for which ONNX defines the op, got others")
    defaults = [each.default_value for each in schema.attributes.values() if each.default_value.name]
    return FunctionProto.FromString(text), defaults


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((each for each in versions if each <= opset), default=min(versions))
