"""ONNX models of a few ops, for Lite's converter to turn into `.ms` and MindIR."""

import numpy as np
from onnx import helper, numpy_helper, shape_inference

PREFIX = "converted"
CASES = {}


class Source:
    """An ONNX model under construction. An operand is an earlier result's name, or the data of a constant."""

    def __init__(self, *inputs, opset=13):
        self.feed = {f"x{index}": array for index, array in enumerate(inputs)}
        self.opset, self.nodes, self.constants, self.outputs = opset, [], [], ["x0"]

    def then(self, op, *others, first=None, results=1, **attributes):
        """Add a node on the last result, or on `first`. Its results become the model's outputs."""
        if "Conv" in op or "kernel_shape" in attributes:  # The converter fails without these.
            ones = [1] * len(attributes["kernel_shape"])
            attributes = {"strides": ones, **({"dilations": ones} if "Conv" in op else {}), **attributes}
        operands = [self.outputs[0] if first is None else self._name(first), *map(self._name, others)]
        self.outputs = [f"y{len(self.nodes)}{'abc'[index]}" for index in range(results)]
        self.nodes.append(helper.make_node(op, operands, self.outputs, f"{op}_{len(self.nodes)}", **attributes))
        return self

    def bytes(self, is_dynamic):
        def shape(array):
            return ("batch", *array.shape[1:]) if is_dynamic else array.shape

        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape(array))
            for name, array in self.feed.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "case", inputs, outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=7)
        return shape_inference.infer_shapes(model).SerializeToString()

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        data = np.asarray(operand)
        data = data.astype(np.float32) if data.dtype.kind == "f" else data
        self.constants.append(numpy_helper.from_array(data, f"c{len(self.constants)}"))
        return self.constants[-1].name


def case(make):
    CASES[make.__name__] = make
    return make


def image(d, channels=None, rank=2):
    return d.real(d.whole(1, 2), channels or d.whole(1, 5), *d.whole(4, 9, rank))


def padding(d, rank):
    return d.pick({}, {"pads": d.whole(0, 1, 2 * rank)}, {"auto_pad": d.pick("SAME_UPPER", "SAME_LOWER", "VALID")})


def features(d, rank=2):
    """A convolution, after which the converter has a layout to keep. Every axis has the length 4 now and then."""
    is_cube = d.whole(0, 2) == 0
    x, count = (d.real(1, 4, *[4] * rank), 4) if is_cube else (image(d, rank=rank), d.whole(2, 5))
    weight = d.real(count, x.shape[1], *[3] * rank) / 3
    source = Source(x).then("Conv", weight, d.real(count), kernel_shape=[3] * rank, pads=[1] * 2 * rank)
    return source, [x.shape[0], count, *x.shape[2:]]


def anywhere(d, low=1):
    """A tensor of any rank: an input, or the result of a convolution."""
    if d.flag():
        return features(d, d.pick(1, 2, 2))
    shape = d.shape(low, 5)
    return Source(d.real(*shape)), shape


@case
def convolution(d):
    rank, group, inner, outer = d.pick(1, 2, 2), d.pick(1, 1, 2, 3), d.whole(1, 2), d.whole(1, 2)
    kernel = d.whole(1, 3, rank)
    settings = {
        **d.some(strides=d.whole(1, 3, rank), dilations=d.pick([1] * rank, d.whole(1, 2, rank))),
        "group": group,
    }
    weights = [d.real(outer * group, inner, *kernel), d.real(outer * group)][: d.whole(1, 2)]
    return Source(image(d, inner * group, rank)).then(
        "Conv", *weights, kernel_shape=kernel, **settings, **padding(d, rank)
    )


@case
def deconvolution(d):
    rank, (group, inner, outer) = d.pick(1, 2, 2, 2), d.pick((1, 3, 2), (1, 2, 2), (3, 1, 1), (2, 2, 2))
    kernel, strides = d.whole(1, 4, rank), d.whole(1, 3, rank)
    settings = d.some(output_padding=[d.whole(0, stride - 1) for stride in strides], dilations=d.whole(1, 2, rank))
    weights = [d.real(inner * group, outer, *kernel), d.real(outer * group)][: d.whole(1, 2)]
    settings |= {"kernel_shape": kernel, "strides": strides, "group": group, **padding(d, rank)}
    return Source(image(d, inner * group, rank)).then("ConvTranspose", *weights, **settings)


@case
def pool(d):
    rank, op = d.pick(1, 2, 2, 2), d.pick("MaxPool", "AveragePool")
    source = Source(image(d, rank=rank))
    if d.whole(0, 5) == 0:
        return source.then(f"Global{op}")
    settings = d.some(strides=d.whole(1, 3, rank), ceil_mode=d.whole(0, 1))
    return source.then(op, kernel_shape=d.whole(2, d.pick(3, 7), rank), **settings, **padding(d, rank))


@case
def normalization(d):
    source, shape = anywhere(d, 3)
    numbers, epsilon = [d.positive(shape[1]) * d.pick(1, 1e-4) for _ in range(4)], d.some(epsilon=d.pick(1e-3, 1e-5))
    source = source if d.flag() else source.then("Relu")
    if d.flag():
        source.then("BatchNormalization", *numbers, **epsilon)
    else:
        source.then("InstanceNormalization", *numbers[:2], **epsilon)
    if d.flag() and len(shape) == 4:
        source.then("Relu").then("Conv", d.real(2, shape[1], 1, 1), kernel_shape=[1, 1])
    return source


@case
def other_norm(d):
    source, shape = anywhere(d, 2)
    return d.pick(
        lambda: source.then("LRN", size=d.pick(1, 3, 5), **d.some(alpha=0.3, beta=0.6, bias=2.0)),
        lambda: source.then("LpNormalization", **d.some(axis=d.axis(len(shape)), p=d.whole(1, 2))),
        lambda: source.then(d.pick("Softmax", "LogSoftmax"), **d.some(axis=d.axis(len(shape)))),
    )()


@case
def spelled_out(d):
    """Patterns that the converter fuses."""
    source, shape = anywhere(d, 2)
    (x,), kind = source.outputs, d.pick("layer norm", "gelu", "swish", "affine", "group norm")
    if kind == "layer norm":
        (centred,) = source.then("Sub", source.then("ReduceMean", axes=[-1]).outputs[0], first=x).outputs
        (spread,) = (
            source.then("Pow", 2.0).then("ReduceMean", axes=[-1]).then("Add", d.pick(1e-5, 0.1)).then("Sqrt").outputs
        )
        return source.then("Div", spread, first=centred).then("Mul", d.real(shape[-1])).then("Add", d.real(shape[-1]))
    if kind == "gelu":
        (gate,) = source.then("Div", 2**0.5).then("Erf").then("Add", 1.0).outputs
        return source.then("Mul", gate, first=x).then("Mul", 0.5)
    if kind == "swish":
        return source.then("Sigmoid").then("Mul", x)
    if kind == "group norm":
        source.then("Reshape", [shape[0], 1, -1]).then("InstanceNormalization", [1.0], [0.0]).then("Reshape", shape)
    along = [shape[1], *[1] * (len(shape) - 2)] if kind == "group norm" else d.broadcast(shape)
    return source.then("Mul", d.real(*along)).then("Add", d.real(*along))


@case
def prelu(d):
    source, shape = anywhere(d, 2)
    return source.then(
        "PRelu", d.real(*d.pick([1], [shape[1], *[1] * (len(shape) - 2)], [1, shape[1], *[1] * (len(shape) - 2)]))
    )


@case
def activation(d):
    source, _ = anywhere(d)
    return d.pick(
        lambda: source.then(
            d.pick(*["Relu", "Sigmoid", "Tanh", "Softplus", "Erf", "Abs", "Neg", "Exp", "Sin", "Cos", "Floor", "Ceil"])
        ),
        lambda: source.then(d.pick("LeakyRelu", "Elu"), **d.some(alpha=0.3)),
        lambda: source.then("HardSigmoid", alpha=1 / 6, beta=0.5),
        lambda: source.then("Clip", *d.pick((0.0, 6.0), (-0.5, 0.25), (0.0,), ("", 0.5), ())),
    )()


@case
def binary(d):
    source, shape = anywhere(d)
    op = d.pick("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Less", "Greater", "Equal")
    other = d.positive(*d.broadcast(shape))
    return source.then(op, other) if d.flag() else source.then(op, source.outputs[0], first=other)


@case
def product(d):
    if d.flag():
        source, shape = anywhere(d, 2)
        return source.then("MatMul", d.real(*d.broadcast(shape[:-2]), shape[-1], 3)).then("Add", d.real(3))
    (m, k, n), flags = d.whole(1, 5, 3), {"transA": d.whole(0, 1), "transB": d.whole(0, 1)}
    a, b = d.real(*((k, m) if flags["transA"] else (m, k))), d.real(*((n, k) if flags["transB"] else (k, n)))
    return Source(a).then("Gemm", b, *[d.real(n)] * d.flag(), **flags)


@case
def reduce(d):
    source, shape = anywhere(d)
    op = "Reduce" + d.pick("Mean", "Max", "Min", "Prod", "L2", "SumSquare")
    return source.then(op, **d.some(axes=d.axes(len(shape)), keepdims=d.whole(0, 1)))


@case
def search(d):
    source, shape = anywhere(d)
    axis = d.axis(len(shape))
    if d.flag():
        return source.then("ArgMax", **d.some(axis=axis, keepdims=d.whole(0, 1)))
    settings = d.some(axis=axis, sorted=d.whole(0, 1), largest=1)
    source.then("TopK", [d.whole(1, shape[settings.get("axis", -1)])], results=2, **settings)
    source.outputs = d.pick(source.outputs, source.outputs[::-1], source.outputs[1:])
    return source


@case
def resize(d):
    source, shape = features(d)
    settings = {
        "mode": d.pick("nearest", "linear", "cubic"),
        "coordinate_transformation_mode": d.pick("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"),
        **d.some(nearest_mode="floor", cubic_coeff_a=-0.5),
    }
    target = [[1, 1, d.pick(2.0, 1.5), d.pick(2.0, 0.5)]] if d.flag() else ["", [*shape[:2], *d.whole(2, 12, 2)]]
    return source.then("Resize", "", *target, **settings)


@case
def rearrange(d):
    source, shape = anywhere(d)
    rank, axis = len(shape), d.axis(len(shape))
    return d.pick(
        lambda: source.then("Transpose", **d.some(perm=d.rng.permutation(rank).tolist())),
        lambda: source.then("Flatten", **d.some(axis=axis)),
        lambda: source.then("Reshape", d.pick([0, -1], [-1, shape[-1]], [1, 1, shape[0], -1])),
        lambda: source.then("Unsqueeze", [d.axis(rank + 1)]),
        lambda: source.then("Tile", d.whole(1, 2, rank)),
        lambda: source.then("Expand", [*d.shape(0, 1), *(d.pick(1, length) for length in shape)]),
        lambda: source.then("Concat", source.outputs[0], axis=axis),
        lambda: source.then("Shape"),
    )()


@case
def blocks(d):
    if d.flag():
        return Source(image(d, 8)).then("DepthToSpace", blocksize=2, **d.some(mode=d.pick("DCR", "CRD")))
    return Source(d.real(1, 3, 4, 6)).then("SpaceToDepth", blocksize=2)


@case
def pad(d):
    source, shape = anywhere(d)
    mode = d.pick("constant", "constant", "reflect")
    pads = [
        d.whole(0, min(2, length - 1)) * (axis > 1 or len(shape) < 3 or d.flag())
        for axis, length in [*enumerate(shape)] * 2
    ]
    source.then("Pad", pads, *[1.5] * (mode == "constant" and d.flag()), mode=mode)
    return source.then("MaxPool", kernel_shape=[1, 1]) if len(shape) == 4 and d.flag() else source


@case
def cut(d):
    source, shape = anywhere(d)
    axis, axes = d.axis(len(shape)), d.axes(len(shape))
    bounds = [d.pick((0, 2**62, 2), (-2, 99, 1), (0, 1, 1), (-1, -(2**62), -1)) for _ in axes]
    starts, ends, steps = map(list, zip(*bounds, strict=True))
    return d.pick(
        lambda: source.then("Slice", starts, ends, axes, steps),
        lambda: source.then(
            "Gather", d.indices(shape[axis], *d.shape(0, 2), negative=True).astype(np.int64), axis=axis
        ),
        lambda: source.then("Concat", source.outputs[0], axis=axis).then(
            "Split", *[[1, 2 * shape[axis] - 1]] * d.flag(), axis=axis, results=2
        ),
        lambda: source.then("GatherElements", d.indices(shape[axis], *shape).astype(np.int64), axis=axis),
        lambda: source.then("CumSum", np.int32(axis)),
    )()


@case
def recurrent(d):
    op, gates, states = "LSTM", 4, 2
    (steps, batch, width), hidden, ways = d.whole(1, 4, 3), d.pick(3, 8), d.whole(1, 2)
    sizes = (ways, gates * hidden, width), (ways, gates * hidden, hidden), (ways, gates * hidden * 2)
    operands = [*(d.real(*size) / 3 for size in sizes), "", *(d.real(ways, batch, hidden) for _ in range(states))]
    settings = {"hidden_size": hidden, "direction": "bidirectional" if ways == 2 else "forward"}
    return Source(d.real(steps, batch, width)).then(op, *operands, results=d.pick(1, 1 + states), **settings)


@case
def several_outputs(d):
    source, _ = anywhere(d)
    results = [source.outputs[0]] * bool(source.nodes) + source.then("Relu").outputs
    results += source.then("Cast", to=d.pick(6, 7, 9)).outputs + source.then("Shape").outputs
    source.outputs = [results[at] for at in d.rng.permutation(len(results))]
    return source


@case
def style_transfer(d):
    source, (_, count, *_) = features(d)
    (skip,) = source.outputs
    for _ in range(d.whole(1, 2)):
        if d.flag():
            source.then("Relu")
        source.then("InstanceNormalization", d.positive(count), d.real(count), epsilon=1e-5)
        d.pick(
            lambda: None,
            lambda: source.then("Relu"),
            lambda: source.then("Add", skip),
            lambda: source.then("Conv", d.real(count, count, 1, 1), kernel_shape=[1, 1]),
            lambda: source.then("Pad", [0, 0, 1, 1] * 2, mode="reflect").then(
                "Conv", d.real(count, 1, 3, 3), kernel_shape=[3, 3], group=count
            ),
        )()
    return source


@case
def last_op(d):
    """Ops that the converter drops or that give a tuple, which decides what the output is called."""
    source, shape = anywhere(d, 2)
    source.then("Tanh")
    d.pick(
        lambda: source.then(d.pick("Identity", "Dropout")),
        lambda: source.then("Cast", to=1),
        lambda: source.then("Split", axis=0),
        lambda: source.then("Split", axis=0).then("Identity"),
        lambda: source.then("TopK", [1], axis=-1, results=2).then("Identity", first=source.outputs[1]),
        lambda: source.then("TopK", [1], axis=-1, results=2).then("Cast", first=source.outputs[1], to=7),
        lambda: source.then("ArgMax", axis=1, keepdims=0).then("Cast", to=7),
        lambda: source.then("Reshape", shape),
    )()
    if d.flag():
        source.outputs = source.outputs + source.then(d.pick("Identity", "Neg")).outputs
    return source
