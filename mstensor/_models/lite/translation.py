"""From the bytes of a model file to ONNX bytes and the facts about its ports."""

import difflib
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mstensor._base.dtypes import from_numpy
from mstensor._base.errors import InvalidValueError
from mstensor._base.layout import Format
from mstensor._base.records import Quantization, QuantParam
from mstensor._models.lite import mindir, ms
from mstensor._models.lite.builder import Builder, Dims, Wire
from mstensor._models.lite.external import ExternalFiles
from mstensor._models.lite.formats import FileFormat
from mstensor._models.lite.graph import LiteGraph, LiteTensor
from mstensor._models.lite.layouts import port_formats
from mstensor._models.lite.lowering import MISFITS, Lowering
from mstensor._models.lite.parameters import named_parameters
from mstensor._models.lite.records import LitePort, Translation

_READERS = {FileFormat.MS: ms.read, FileFormat.MINDIR: mindir.read}
Shapes = Mapping[str, Sequence[int | None]]


@contextmanager
def reporting_damage(kind: FileFormat) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except InvalidValueError:
        raise
    except (*MISFITS, RecursionError, struct.error) as error:
        raise InvalidValueError(f"expected a whole .{kind.name.lower()} file, got a damaged one: {error}") from error


def read_graph(kind: FileFormat, data: memoryview, path: Path | None) -> LiteGraph:
    with reporting_damage(kind):
        return _READERS[kind](data, ExternalFiles(path))


def translated(
    kind: FileFormat,
    data: memoryview,
    path: Path | None,
    shapes: Shapes,
    outputs: Sequence[str] | None,
    *,
    trainable: bool,
) -> Translation:
    graph = read_graph(kind, data, path)
    with reporting_damage(kind):
        parameters = named_parameters(graph) if trainable else {}
        if outputs is not None:
            graph.outputs = _chosen(graph, outputs)
        return translation_of(graph, shapes, parameters)


def _chosen(graph: LiteGraph, names: Sequence[str]) -> list[LiteTensor]:
    """Of tensors that share a name, an output wins, and then the last to be computed."""
    computed = [] if graph.subgraphs else [tensor for node in graph.nodes for tensor in node.outputs]
    known = {tensor.name: tensor for tensor in (*graph.inputs, *computed, *graph.outputs[::-1]) if tensor.name}
    if unknown := [name for name in names if name not in known]:
        near = difflib.get_close_matches(unknown[0], known) or [tensor.name for tensor in graph.outputs]
        raise InvalidValueError(f"expected outputs that the model computes, such as {near}, got {unknown}")
    return [known[name] for name in names]


def translation_of(graph: LiteGraph, shapes: Shapes, parameters: Mapping[str, LiteTensor]) -> Translation:
    if not graph.outputs:
        raise InvalidValueError("expected a model with outputs, got a truncated or damaged one that has none")
    builder = Builder()
    lowering = Lowering(builder, {tensor: builder.unique(name) for name, tensor in parameters.items()})
    formats = port_formats(graph)
    producers = {tensor: node.name for node in graph.nodes for tensor in node.outputs}
    # The ports are named first, so that nothing inside takes their names.
    inputs = [(each, builder.unique(each.name or f"input_{index}")) for index, each in enumerate(graph.inputs)]
    outputs = [(each, builder.unique(each.name or f"output_{index}")) for index, each in enumerate(graph.outputs)]
    if unknown := set(shapes).difference(name for _, name in inputs):
        raise InvalidValueError(f"expected shapes for the inputs {[name for _, name in inputs]}, got {sorted(unknown)}")

    def port(tensor: LiteTensor, name: str, wire: Wire) -> LitePort:
        shape = tuple(length if isinstance(length, int) else None for length in wire.shape or ())
        layout = formats[tensor] if len(shape) == 4 else Format.NONE
        facts = from_numpy(wire.dtype), shape, layout, _quantization(tensor), producers.get(tensor, "")
        return LitePort(tensor.name or name, name, *facts)

    given = [port(each, name, lowering.add_input(each, name, _dims(each, name, shapes))) for each, name in inputs]
    lowering.add_nodes(graph)
    made = [port(each, name, lowering.add_output(each, name)) for each, name in outputs]
    metadata = {key: value for key, value in graph.metadata.items() if value}
    ops = dict(sorted(graph.ops.items()))
    nodes = [] if graph.subgraphs else graph.nodes
    values = tuple((node.op, tensor.name) for node in nodes for tensor in node.outputs if tensor.name)
    return Translation(
        builder.serialized(metadata), tuple(given), tuple(made), metadata, ops, lowering.parameters_read(), values
    )


def _dims(tensor: LiteTensor, name: str, shapes: Shapes) -> Dims:
    shape = shapes.get(name, tensor.shape or ())
    if name in shapes and (len(shape) != len(tensor.shape or shape) or any(n is not None and n < 1 for n in shape)):
        raise InvalidValueError(f"expected positive lengths like {tensor.shape} for the input {name!r}, got {shape}")
    return tuple(f"{name}_{axis}" if length is None else int(length) for axis, length in enumerate(shape))


def _quantization(tensor: LiteTensor) -> Quantization | None:
    if tensor.steps is None:
        return None
    scale, zero_point, bits = tensor.steps
    # A `QuantParam` is signed, so a uint8's zero point above 127 takes one more bit.
    return Quantization((QuantParam(bits + (zero_point > 127), zero_point, scale),), None)
