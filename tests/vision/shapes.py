"""A picture of coloured shapes, and an ONNX detector that finds such shapes from their pixels.

Each cell of YOLO's three grids measures how far the colour under its centre reaches in the four directions. That is
its box, and its score is how central it lies in the box. So one shape gives many overlapping candidates.
"""

from pathlib import Path

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper

LABELS = ["red", "green", "blue", *(f"unused {number}" for number in range(3, 80))]
# The class and the box of each shape, and whether it is round.
SHAPES = [
    (0, (120, 520, 520, 760), False),
    (0, (1250, 90, 1450, 290), True),
    (1, (700, 300, 1000, 600), True),
    (2, (1180, 560, 1560, 980), False),
]
_SIDE = 640
_CENTRES = np.arange(4, _SIDE, 8)


def street():
    """An RGB picture of 1700 by 1080 with `SHAPES` on a grey ground."""
    ground = np.linspace(200, 70, 1080).astype(np.uint8)
    picture = np.broadcast_to(ground[:, None, None], (1080, 1700, 3)).copy()
    for class_id, (x1, y1, x2, y2), is_round in SHAPES:
        colour = [230 if channel == class_id else 30 for channel in range(3)]
        if is_round:
            cv2.circle(picture, ((x1 + x2) // 2, (y1 + y2) // 2), (x2 - x1) // 2, colour, cv2.FILLED)
        else:
            picture[y1:y2, x1:x2] = colour
    return picture


def assert_finds_the_shapes(found, tolerance=6):
    """`found` has a class and a box for each detection. One pixel of the model's is 2.7 of the picture's."""
    found, drawn = sorted(found), sorted(SHAPES)
    assert [each[0] for each in found] == [each[0] for each in drawn]
    np.testing.assert_allclose([each[1] for each in found], [each[1] for each in drawn], atol=tolerance, rtol=0)


def assert_rows_are_the_shapes(*rows):
    """The same for Java, whose rows are a class and a box."""
    assert_finds_the_shapes([(row[0], row[1:]) for row in rows])


def write_samples(folder):
    """Write `detector.onnx`, with the v8 head, `detector-v5.onnx` and `street.jpg`."""
    folder = Path(folder)
    (folder / "detector.onnx").write_bytes(detector("v8"))
    (folder / "detector-v5.onnx").write_bytes(detector("v5"))
    (folder / "street.jpg").write_bytes(cv2.imencode(".jpg", street()[:, :, ::-1])[1])


class Graph:
    """Gathers ONNX nodes. An input is another node's name, or the value of a constant."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, op, *inputs, name=None, **attributes):
        name = name or f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, list(map(self._name, inputs)), [name], **attributes))
        return name

    def _name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        stored = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(stored, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, inputs, outputs, **metadata):
        """The model's bytes. Inputs and outputs are each a name, a NumPy type and a shape."""
        declared = [
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
                for name, dtype, shape in ports
            ]
            for ports in (inputs, outputs)
        ]
        graph = helper.make_graph(self.nodes, "test", *declared, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        helper.set_model_props(model, metadata)
        onnx.checker.check_model(model)
        return model.SerializeToString()


def detector(head, layout="NCHW", dtype="float32"):
    """A model from one 640 by 640 picture to [1, 25200, 85] for `v5`, or to [1, 84, 8400] for `v8`."""
    op = Graph()
    rgb = op("Cast", op("Squeeze", "images", [0]), to=onnx.TensorProto.FLOAT)
    rgb = op("Transpose", rgb, perm=[layout[1:].index(axis) for axis in "CHW"])
    rgb = op("Div", rgb, 255.0 if dtype == "uint8" else 1.0)
    strongest = op("ReduceMax", rgb, axes=[0], keepdims=0)
    saturation = op("Sub", strongest, op("ReduceMin", rgb, axes=[0], keepdims=0))
    ground = op("Cast", op("Less", saturation, 0.39), to=onnx.TensorProto.FLOAT)

    def at_centres(x):
        return op("Gather", op("Gather", x, _CENTRES, axis=-1), _CENTRES, axis=-2)

    centre_x, width, central_x = _along_rows(op, ground)
    centre_y, height, central_y = (op("Transpose", each) for each in _along_rows(op, op("Transpose", ground)))
    score = op("Mul", op("Mul", central_x, central_y), op("Sub", 1.0, at_centres(ground)))
    colours = op("Cast", op("Equal", at_centres(rgb), at_centres(strongest)), to=onnx.TensorProto.FLOAT)
    fields = [op("Unsqueeze", each, [0]) for each in (centre_x, centre_y, width, height, score)]
    fields = [*fields, colours] if head == "v5" else [*fields[:4], op("Mul", colours, score)]
    cells = op("Pad", op("Concat", *fields, axis=0), [0, 0, 0, 77, 0, 0])
    grids = [op("Flatten", op("Slice", cells, [0, 0], [80, 80], [1, 2], [step, step])) for step in (1, 2, 4)]
    if head == "v5":
        table, shape = op("Transpose", op("Concat", *grids * 3, axis=1)), [1, 25200, 85]
    else:
        table, shape = op("Concat", *grids, axis=1), [1, 84, 8400]
    op("Unsqueeze", table, [0], name="output0")
    image_shape = [1, 3, _SIDE, _SIDE] if layout == "NCHW" else [1, _SIDE, _SIDE, 3]
    names = str(dict(enumerate(LABELS)))
    return op.model([("images", dtype, image_shape)], [("output0", "float32", shape)], names=names)


def _along_rows(op, ground):
    """For each cell: the middle and the length of the run of colour through it, and how central it is in the run."""
    x, centres = np.arange(_SIDE, dtype=float), _CENTRES[:, None]
    rows = op("Unsqueeze", op("Gather", ground, _CENTRES), [1])

    def nearest_ground(weights):
        return op("ReduceMax", op("Mul", rows, weights), axes=[2], keepdims=0)

    start = nearest_ground((x + 1) * (x < centres))
    stop = op("Sub", float(_SIDE), nearest_ground((_SIDE - x) * (x > centres)))
    before, after = op("Sub", _CENTRES + 0.5, start), op("Sub", stop, _CENTRES + 0.5)
    central = op("Div", op("Min", before, after), op("Max", before, after))
    return op("Mul", op("Add", start, stop), 0.5), op("Sub", stop, start), central
