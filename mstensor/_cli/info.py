"""Show a model's inputs, outputs and ops."""

import argparse
from collections import Counter
from collections.abc import Mapping, Sequence

from mstensor._backends.devices import resolve_device
from mstensor._base.dtypes import NUMPY_TYPES
from mstensor._base.errors import InvalidValueError
from mstensor._base.layout import Format
from mstensor._cli.convert import translated
from mstensor._io.paths import as_path, file_errors
from mstensor._models import lite
from mstensor._models.ports import Port
from mstensor._models.session import Session
from mstensor._models.settings import checked_settings
from mstensor._models.sources import OrtFormat, as_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The model, and how much of it to show."""
    parser.add_argument("model", help="a .ms, .mindir, ONNX or .ort file")
    parser.add_argument(
        "--values", action="store_true", help="also list the values inside the model, which Model's `outputs` can name"
    )


def run(args: argparse.Namespace) -> int:
    """Print the metadata, the ports in their order, and how often each op occurs."""
    path = as_path(args.model)
    with file_errors(args.model), path.open("rb") as file:
        is_lite = lite.is_lite(file.read(lite.HEAD_BYTES))
    if is_lite:
        model = translated(path)
        _show(model.metadata, model.inputs, model.outputs, model.ops, model.values if args.values else ())
    else:
        session = Session(as_source(path), checked_settings(None, resolve_device("cpu"), 1))
        from mstensor._models.runtime import as_onnx

        source = session.source
        if not isinstance(source, OrtFormat):
            file_format, onnx_file = "onnx", source.translated().file
        elif args.values:
            raise InvalidValueError("expected a model whose values can be outputs for --values, got the .ort format")
        else:
            file_format, onnx_file = "ort", as_onnx(source.content)
        nodes = onnx_file.proto.graph.node
        ops = Counter(node.op_type for node in nodes)
        values = [(node.op_type, name) for node in nodes for name in node.output if name and args.values]
        _show({**session.metadata, "format": file_format}, session.ports.inputs, session.ports.outputs, ops, values)
    return 0


def _show(
    metadata: Mapping[str, str],
    inputs: Sequence[Port | lite.LitePort],
    outputs: Sequence[Port | lite.LitePort],
    ops: Mapping[str, int],
    values: Sequence[tuple[str, str]],
) -> None:
    sections = {
        "Model": [[key, value] for key, value in metadata.items()],
        "Inputs": [_cells(port) for port in inputs],
        "Outputs": [_cells(port) for port in outputs],
        "Ops": [[op, str(count)] for op, count in sorted(ops.items())],
    }
    if values:
        sections["Values"] = [list(each) for each in values]
    for title, rows in sections.items():
        print(title)
        # The text comes from the file, and must not steer the terminal.
        shown = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
        for row in shown:
            print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def _cells(port: Port | lite.LitePort) -> list[str]:
    shape = ", ".join("?" if length is None else str(length) for length in port.shape)
    steps = (
        [f"scale {p.scale:.6g}, zero point {p.zero_point}" for p in port.quantization.params]
        if port.quantization
        else []
    )
    layout = "" if port.format is None or port.format == Format.NONE else port.format.name
    dtype = "string" if isinstance(port, Port) and port.is_text else str(NUMPY_TYPES[port.dtype])
    return [port.name, dtype, f"[{shape}]", layout, "; ".join(steps)]
