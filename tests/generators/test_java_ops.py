"""Every public op has a Java method."""

import inspect
from pathlib import Path

import mstensor as mst
from mstensor._ops.table import ELEMENTWISE
from tools import java_op_table, java_ops

JAVA = Path(__file__).parents[2] / "java" / "src" / "com" / "mindspore"
# Their Java methods are written by hand, under these names.
BY_HAND = {
    "asarray": "of",
    "tensor": "of",
    "create_tensor": "createTensor",
    "value_and_grad": "valueAndGrad",
    "load_weights": "loadWeights",
    "save_weights": "saveWeights",
    "log_tensor": "logTensor",
    "graph_mode": "graphMode",
    "random_normal": "randomNormal",
    **{name: name for name in ["compile", "evaluate", "grad", "load", "save", "print", "stats", "parameter"]},
    **{name: name for name in ["empty", "eye", "full", "none", "ones", "zeros", "initialize", "uniform"]},
    **{name: name for name in ["quantize", "dequantize", "reshape"]},
}
# These describe types, or exchange memory with other Python code.
NO_OPS = {"__array_namespace_info__", "can_cast", "finfo", "iinfo", "isdtype", "result_type"}
NO_OPS |= {"from_descriptor", "from_dlpack", "share"}
# Java has a class for each of these.
NO_OPS |= {"deadline", "profile"}
# These take Python's functions and trees.
NO_OPS |= {"custom_gradient", "tree_map", "vmap"}


def test_no_op_is_left_out():
    families = *java_op_table.METHODS, java_op_table.FUNCTIONS
    generated = {each.function for family in families for each in java_ops.overloads(family)}
    public = {name: getattr(module, name) for module in (mst, mst.linalg, mst.nn) for name in module.__all__}
    others = {name for name, each in public.items() if inspect.isfunction(each) and each not in generated}
    assert others == {*ELEMENTWISE, *BY_HAND, *NO_OPS}  # OpTableTest.java runs the elementwise ones.
    written = (JAVA / "Tensors.java").read_text("utf-8") + (JAVA / "MSTensor.java").read_text("utf-8")
    assert [name for name in BY_HAND.values() if f" {name}(" not in written] == []
