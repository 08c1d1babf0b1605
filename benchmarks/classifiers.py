"""Full-size image classifiers as ONNX, with seeded weights and with batch norm folded in, as exporters leave them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

SIDE = 224


class _Network:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []
        self._random = np.random.default_rng(0)
        self.channels = {"image": 3}

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.channels[name] = self.channels[inputs[0]]
        return name

    def constant(self, values: Any) -> str:
        self._weights.append(numpy_helper.from_array(np.asarray(values, np.float32), f"weight{len(self._weights)}"))
        return self._weights[-1].name

    def layer(self, op: str, x: str, shape: tuple[int, ...], **attributes: Any) -> str:
        weight = self._random.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:]))
        y = self.node(op, x, self.constant(weight), self.constant(self._random.normal(0, 0.1, shape[0])), **attributes)
        self.channels[y] = shape[0]
        return y

    def conv(self, x: str, channels: int, kernel: int, stride: int = 1, group: int = 1) -> str:
        window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2] * 4, "dilations": [1, 1]}
        return self.layer("Conv", x, (channels, self.channels[x] // group, kernel, kernel), group=group, **window)

    def classifier(self, x: str, classes: int) -> onnx.ModelProto:
        features = self.node("Flatten", self.node("GlobalAveragePool", x))
        logits = self.layer("Gemm", features, (classes, self.channels[x]), transB=1)
        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, SIDE, SIDE])
        output = helper.make_tensor_value_info(logits, onnx.TensorProto.FLOAT, [1, classes])
        graph = helper.make_graph(self._nodes, "classifier", [image], [output], self._weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


def _mobilenet_v2() -> onnx.ModelProto:
    net = _Network()

    def relu6(x: str) -> str:
        return net.node("Clip", x, net.constant(0), net.constant(6))

    x = relu6(net.conv("image", 32, 3, 2))
    stages = (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)
    for expansion, channels, blocks, stride in stages:
        for block in range(blocks):
            wide = net.channels[x] * expansion
            y = relu6(net.conv(x, wide, 1)) if expansion > 1 else x
            y = net.conv(relu6(net.conv(y, wide, 3, 1 if block else stride, group=wide)), channels, 1)
            x = net.node("Add", x, y) if block else y
    return net.classifier(relu6(net.conv(x, 1280, 1)), 1000)


def _resnet(depths: tuple[int, ...], classes: int) -> onnx.ModelProto:
    net = _Network()
    x = net.node("Relu", net.conv("image", 64, 7, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate(depths):
        for block in range(blocks):
            channels, stride = 64 << stage, 2 if stage and not block else 1
            y = net.conv(net.node("Relu", net.conv(x, channels, 3, stride)), channels, 3)
            x = net.node("Relu", net.node("Add", y, x if stride == 1 else net.conv(x, channels, 1, stride)))
    return net.classifier(x, classes)


NETWORKS: dict[str, Callable[[], onnx.ModelProto]] = {
    "MobileNetV2": _mobilenet_v2,
    "ResNet-18": lambda: _resnet((2, 2, 2, 2), 1000),
    "ResNet-34": lambda: _resnet((3, 4, 6, 3), 2400),  # With enough classes to make 90 MB.
}
