"""ResNet-18 written with `mst.nn`, beside ONNX Runtime; and sorting and scanning, beside NumPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import peers
from benchmarks.measuring import Contest, MissingPeerError, Row
from mstensor._base.dtypes import Array
from mstensor._models import providers

_PICTURE = 1, 3, 224, 224
# What each of ONNX's ops is in our terms.
_OURS: dict[str, Callable[..., mst.Tensor]] = {
    "Conv": lambda x, weight, strides, pads: mst.nn.conv2d(x, weight, None, strides, pads[:2]),
    "BatchNormalization": lambda x, scale, bias, mean, variance: mst.nn.batch_norm(x, mean, variance, scale, bias),
    "MaxPool": lambda x, kernel_shape, strides, pads: mst.nn.max_pool2d(x, kernel_shape, strides, pads[:2]),
    "ReduceMean": lambda x, axes, keepdims: mst.mean(x, axis=axes, keepdims=bool(keepdims)),
    "Relu": mst.relu,
    "Add": mst.add,
    "MatMul": mst.matmul,
}


def rows(has_hardware: bool) -> Iterator[Row]:
    """The row on `gpu` has a target only for a software adapter."""
    yield Row("ResNet-18, compiled, batch 1, on `cpu`", "ONNX Runtime", 1.15, partial(_resnet, "cpu", providers.CPU))
    if not has_hardware:
        on_adapter = partial(_resnet, "gpu", providers.WEBGPU)
        yield Row("That ResNet-18 on the software adapter", "ONNX Runtime's WebGPU provider", 1, on_adapter)
    for name in "sort", "cumulative_sum":
        yield Row(f"`{name}` of 4M floats, on `cpu`", "NumPy", 1.05, partial(_along_a_vector, name))


def _resnet18(op: Callable[..., Any], x: Any) -> Any:
    """The network in ONNX's ops, with random weights as arrays. Its speed does not depend on their values."""
    random = np.random.default_rng(0)

    def normalised(x: Any, before: int, after: int, side: int, stride: int) -> Any:
        weight = random.standard_normal((after, before, side, side), np.float32) / (side * before**0.5)
        x = op("Conv", x, weight, strides=[stride] * 2, pads=[side // 2] * 4)
        scale, bias, mean, variance = random.uniform(0.5, 1.5, (4, after)).astype(np.float32)
        return op("BatchNormalization", x, scale, bias, mean, variance)

    x = op("Relu", normalised(x, 3, 64, 7, 2))
    x, before = op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for after in 64, 64, 128, 128, 256, 256, 512, 512:
        y = normalised(op("Relu", normalised(x, before, after, 3, after // before)), after, after, 3, 1)
        x, before = op("Relu", op("Add", y, x if after == before else normalised(x, before, after, 1, 2))), after
    weight, bias = random.standard_normal((512, 1000), np.float32) / 512**0.5, random.standard_normal(1000, np.float32)
    return op("Add", op("MatMul", op("ReduceMean", x, axes=[2, 3], keepdims=0), weight), bias)


def _as_onnx() -> bytes:
    onnx, nodes, constants = peers.require("onnx"), [], []  # type: ignore[var-annotated]

    def named(value: str | Array) -> str:
        if isinstance(value, str):
            return value
        constants.append(onnx.numpy_helper.from_array(value, name := f"constant{len(constants)}"))
        return name

    def op(kind: str, *inputs: str | Array, **attributes: Any) -> str:
        nodes.append(onnx.helper.make_node(kind, list(map(named, inputs)), [name := f"node{len(nodes)}"], **attributes))
        return name

    ports = {"x": _PICTURE, _resnet18(op, "x"): (1, 1000)}
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in ports.items())
    graph = onnx.helper.make_graph(nodes, "resnet18", [x], [y], constants)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def _resnet(device: str, provider: str) -> Contest:
    peers.require("onnxruntime")
    try:
        runtime: Any = mst.Model(_as_onnx(), device="cpu", providers=provider)._live().runtime
    except mst.MSTensorError:
        raise MissingPeerError("a driver that the provider accepts") from None

    def op(kind: str, *inputs: mst.Tensor | Array, **attributes: Any) -> mst.Tensor:
        tensors = [each if isinstance(each, mst.Tensor) else mst.tensor(each, device=device) for each in inputs]
        return _OURS[kind](*tensors, **attributes)

    picture, ours = np.random.default_rng(1).standard_normal(_PICTURE, np.float32), mst.compile(partial(_resnet18, op))
    return Contest(
        lambda: ours(mst.tensor(picture, device=device)).numpy(),
        lambda: runtime.session.run(None, {"x": picture})[0],
        partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-3),
    )


def _along_a_vector(name: str) -> Contest:
    array = np.random.default_rng(0).random(4 << 20, np.float32)
    expected = getattr(np, name)(array.astype(float))

    def check(our: mst.Tensor, their: Array) -> None:
        for each in our.numpy(), their:
            np.testing.assert_allclose(each, expected, 1e-3)

    return Contest(
        partial(getattr(mst, name), mst.tensor(array, device="cpu")), partial(getattr(np, name), array), check
    )
