"""What PyTorch's exporters leave in a file about where its stored tensors came from. ONNX itself does not say."""

import re
from typing import NamedTuple

from mstensor._models.onnx_messages import GraphProto, ModelProto

_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
_FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
# The path of a module's attribute, but not the names that ONNX Runtime and onnxsim give to stored literals.
_ATTRIBUTE = re.compile(r"(?!ortshared_|_v_\d)[^\W\d]\w*(\.\w+)*")


class Origins(NamedTuple):
    """Names of initializers. One that is in neither set may be either."""

    learned: set[str]
    constant: set[str]


def origins(model: ModelProto) -> Origins:
    graph = model.graph
    if signature := next((each.value for each in graph.metadata_props if each.key == _SIGNATURE), None):
        return _by_signature(graph, set(re.findall(r"PARAMETER target='(.*)'", signature)))
    if model.producer_name != "pytorch" or any(node.name.startswith("node_") for node in graph.node):
        return Origins(set(), set())
    # TorchScript's exporter stores a module's state, and as `onnx::...` what it folded from that. Its literals are
    # Constant nodes, which have such names too, so those prove nothing once a tool has stored the literals.
    has_literals = any(node.op_type == "Constant" for node in graph.node)
    names = (each.name for each in graph.initializer)
    return Origins({x for x in names if _ATTRIBUTE.fullmatch(x) or (has_literals and x.startswith("onnx::"))}, set())


def _by_signature(graph: GraphProto, parameters: set[str]) -> Origins:
    """`torch.export` lists the module's parameters, and its optimiser notes what each folded tensor was made of."""
    notes = {each.name: {note.key: note.value for note in each.metadata_props} for each in graph.value_info}
    found = Origins(set(), set())
    for tensor in graph.initializer:
        own = notes.get(tensor.name, {}) | {note.key: note.value for note in tensor.metadata_props}
        sources = [tensor.name, *re.findall(r"'(.*?)'", own.get(_FOLDED_FROM, ""))]
        # A bias that fusing a batch norm adds is named after its layer's weight.
        if any(name in parameters or name.removesuffix("_bias") in parameters for name in sources):
            found.learned.add(tensor.name)
        elif _FOLDED_FROM in own or own.get(_KIND) in ("BUFFER", "CONSTANT_TENSOR"):
            found.constant.add(tensor.name)
    return found
