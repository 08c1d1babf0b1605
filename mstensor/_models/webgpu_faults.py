"""Steers a model around what ONNX Runtime's WebGPU plug-in (0.4) gets wrong without a word, on any adapter."""

from math import gcd
from typing import Any

from mstensor._models.onnx_file import OnnxFile, all_graphs, all_nodes

# Its kernels take any index, where the CPU's raise.
_INDEXING = "Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"


def with_workarounds(model: OnnxFile) -> tuple[OnnxFile, dict[str, str]]:
    """The model for the plug-in, and the provider's options for that model."""
    model = model.changed()
    graphs, nodes = all_graphs(model.proto), all_nodes(model.proto)
    constants = {tensor.name: tensor for graph in graphs for tensor in graph.initializer}
    constants |= {
        n.output[0]: n.attribute[0].t for n in nodes if n.op_type == "Constant" and n.attribute[0].t.data_type
    }
    shapes = {name: tuple(tensor.dims) for name, tensor in constants.items()}
    on_cpu, channels_last = [], True
    for number, node in enumerate(nodes):
        while node.input and not node.input[-1]:  # Conv crashes on a bias that is given as absent.
            node.input.pop()
        is_wrong = False
        if node.op_type in ("Cast", "DequantizeLinear", "Identity") and node.input[0] in shapes:
            shapes[node.output[0]] = shapes[node.input[0]]
        elif node.op_type in ("Conv", "ConvTranspose", "FusedConv"):
            convolution = _Convolution(node, shapes.get(node.input[1], ()))
            channels_last &= convolution.works_with_channels_last()
            is_wrong = convolution.loses_its_padding()
        elif node.op_type == "Slice" and len(node.input) == 5:  # It miscounts steps that go backwards.
            steps = constants.get(node.input[4])
            is_wrong = steps is None or bool((model.read(steps) < 0).any())
        elif node.op_type in _INDEXING:
            is_wrong = node.input[1] not in constants
        if is_wrong:
            node.name = node.name or f"mstensor/{node.op_type}_{number}"
            on_cpu.append(node.name)
    options = {"preferredLayout": "NHWC" if channels_last else "NCHW", "forceCpuNodeNames": "\n".join(on_cpu)}
    return model, {name: value for name, value in options.items() if value}


class _Convolution:
    """`weight` is the shape of its weight, or empty if only a run can tell."""

    def __init__(self, node: Any, weight: tuple[int, ...]) -> None:
        import onnx

        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        self._weight, self._is_transposed = weight, node.op_type == "ConvTranspose"
        self._groups: int = attributes.get("group", 1)
        pads = attributes.get("pads", [])
        before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
        strides = attributes.get("strides", [1] * len(after))
        # The plug-in takes a convolution for a plain product by looking only at the padding before each axis.
        self._hides_padding = (
            not any(before) and any(pad >= stride for pad, stride in zip(after, strides, strict=False))
        ) or (attributes.get("auto_pad") == b"SAME_UPPER" and 2 in weight[2:])

    def works_with_channels_last(self) -> bool:
        """That layout is the faster one, since it works on vectors, but some counts of channels do not fill them."""
        if self._is_transposed:
            return self._groups == 1 or self._weight[:1] == (self._groups,)
        if len(self._weight) < 3 or self._hides_padding:
            return False
        outputs, inputs = self._weight[:2]
        if self._groups > 1:
            in_each = outputs // self._groups
            return in_each < 4 or in_each % gcd(outputs, 4) == 0
        return inputs == 3 or inputs % 3 != 0 or inputs % 4 == 0 or outputs % 4 != 0

    def loses_its_padding(self) -> bool:
        return not self._is_transposed and self._hides_padding and set(self._weight[2:]) <= {1}
