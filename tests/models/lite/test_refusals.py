"""A file that cannot run is refused when it is opened, and the message says why."""

import subprocess
import sys

import flatbuffers
import numpy as np
import pytest
from models.lite.op_cases import IMAGE, X, real
from models.lite.running import HERE, model_file
from models.lite.writing import one, stored, write

import mstensor as mst
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import flatbuffer, is_lite, mindir_messages, translate


def assert_refused(data, cause):
    with pytest.raises(InvalidValueError, match=cause):
        mst.Model(data, device="cpu")


def edited_mindir(name, edit):
    model = mindir_messages.parse(model_file(name).read_bytes())
    edit({each.op_type.decode(): each for each in model.primitives})
    return model.SerializeToString()


def test_every_unsupported_op_is_named_at_once():
    sketch = one("Mfcc", X).add("Abs", 0).add("Rfft", 0).add("Custom", 0, type="Mine").add(250, 0).add("Rfft", 0)
    assert_refused(sketch.bytes(), r"unsupported Custom \(Mine\), Mfcc, Rfft, op number 250$")

    def rename(primitives):
        primitives["ReLU"].op_type, primitives["Softmax"].op_type = b"Bessel", b"Zeta"

    assert_refused(edited_mindir("mindir20_lenet", rename), "unsupported Bessel, Zeta$")


@pytest.mark.parametrize("op", ["Adam", "ActivationGrad", "Conv2DBackpropFilterFusion", "NLLLoss", "SGD"])
def test_a_training_graph(op):
    assert_refused(one(op, X).add("Mfcc", 0).bytes(), f"training graph, with {op}, Mfcc.*Graph.load")


def test_batch_norm_in_training_mode():
    def train(primitives):
        next(each for each in primitives["BatchNorm"].attribute if each.name == b"is_training").i = 1

    assert_refused(edited_mindir("mindir20_mobile", train), "training graph")


@pytest.mark.parametrize("magic", [0x7F3A5ED8, 0x7F3A5ED9, 0x7F3A5EDA])
def test_an_encrypted_file(magic):
    assert_refused(magic.to_bytes(4, "little") + np.random.default_rng(0).bytes(500), "encrypted")


@pytest.mark.parametrize("name", ["", "a longer name"])
def test_a_file_from_before_the_identifier(name):
    builder = flatbuffers.Builder()
    text = builder.CreateString(name)
    builder.StartObject(9)
    builder.PrependUOffsetTRelativeSlot(7, text, 0)
    builder.Finish(builder.EndObject())
    assert_refused(bytes(builder.Output()), r"pre-1\.1")


def test_a_file_whose_identifier_was_cleared():
    data = model_file("lenet").read_bytes()
    assert_refused(data[:4] + bytes(4) + data[8:], r"pre-1\.1")


def test_an_obfuscated_file():
    assert_refused(one("Abs", X).bytes(obfuscate=True), "obfuscated")


@pytest.mark.parametrize(
    "head", [b"", b"\x08\x08\x12\x07pytorch", b"\x14\0\0\0ORTM", b"\x1c\0\0\0TFL3", b"\nsome text"]
)
def test_other_formats_are_left_to_others(head):
    assert not is_lite(head)


@pytest.mark.parametrize("name", ["op_nms", "lenet", "mindir20_lenet", "mindir27_mobile"])
def test_a_truncated_file(name):
    data = model_file(name).read_bytes()
    for length in {*range(32, len(data), len(data) // 150), len(data) - 4}:
        with pytest.raises(InvalidValueError, match="truncated"):
            translate(data[:length])


def test_bytes_after_the_end_are_ignored():
    data = model_file("lenet").read_bytes()
    assert translate(data + b"padding").onnx == translate(data).onnx


@pytest.mark.parametrize(
    ("sketch", "cause"),
    [
        (one("Activation", X, activation_type="UNKNOWN"), "as activation_type, got UNKNOWN"),
        (one("AddFusion", X, stored([1.0, 2.0])), r"AddFusion node 'node0', got the shapes \(3, 4, 5\), \(2,\)"),
        (one("AddFusion", X, {"dataType": 43, "dims": [5]}), "expected a value for the tensor 't1'"),
        (one("AddFusion", X, stored([1.0], dims=[5])), "fill the constant 't1'"),
        (one("AddFusion", X, stored([1.0], dims=[-2])), "-1 or more"),
        (one("AddFusion", X, 99), "indices of 2 tensors, got 99"),
        (one("TileFusion", X, stored([9999] * 3)), "0 to 2147483647 bytes"),
        (one("Transpose", X, stored([0, 0, 1])), "a permutation"),
        (one("InstanceNorm", IMAGE, stored([1.0] * 7), stored([0.0] * 7)), r"shape \(4,\) for the numbers"),
        (
            one("InstanceNorm", real(2, 1, 4), stored([1.0]), stored([0.0])).add("Transpose", 3, stored([0, 3, 1, 2])),
            "converter gets that wrong",
        ),
        (one("FusedBatchNorm", IMAGE, *[stored([1.0] * 3)] * 4), r"shape \(4,\) for the numbers"),
        (one("CumSum", X, stored(3)), "CumSum node"),
        (one("GatherD", X, stored([0]), np.zeros((1, 5, 5), np.int32)), "indices within"),
        (one("PReLUFusion", IMAGE, stored([1.0] * 3)), r"\(3,\)"),
        (one("MatMulFusion", X[0], stored(X[0].T), stored([1.0] * 3)), "for the bias"),
        (one("PadFusion", X, stored([3, 0, 0, 0, 0, 0]), padding_mode="REFLECT"), "reflect padding within"),
        (
            one("GRU", X, *(stored(real(1, 6, 2)) for _ in "wr"), stored(real(1, 12)), real(4, 2)),
            "weights of the input",
        ),
        (
            one("AddFusion", X, stored(np.int8([1]), dims=[2**28], weightQuantCompressType="SPARSE", quantParams=[{}])),
            "1 bytes for 268435456 values",
        ),
    ],
)
def test_a_graph_that_makes_no_sense(sketch, cause):
    assert_refused(sketch.bytes(), cause)


def test_a_small_file_cannot_describe_a_huge_one():
    """Two thousand tensors that are one and the same, with two thousand parameters."""
    data = bytearray(write({"allTensors": [{"quantParams": [{}] * 2000}, *[{}] * 2000]}))
    root = flatbuffers.table.Table(data, int.from_bytes(data[:4], "little"))
    start = root.Vector(root.Offset(4 + 2 * 7))
    offsets = np.frombuffer(data, "<u4", 2001, start)
    offsets[:] = offsets[0] - 4 * np.arange(2001)
    with pytest.raises(InvalidValueError, match="overlap"):
        flatbuffer.read(bytes(data))


def test_damaged_files_are_refused_or_run():
    done = subprocess.run(
        [sys.executable, HERE / "fuzz.py", "0", "900"], capture_output=True, text=True, timeout=600, check=False
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    refused, ran = map(int, done.stdout.split()[-2:])
    assert min(refused, ran) > 90


def test_a_slope_whose_quantisation_the_converter_lost():
    assert_refused(one("PReLUFusion", X, stored([1, 2, 3, 4, 5], np.int8)).bytes(), "expected a real slope")
