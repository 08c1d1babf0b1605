"""What the importer's tests share."""

import numpy as np
import onnx.parser
from onnx import helper, numpy_helper

import mstensor as mst
from mstensor._models.importer import ImportedModel
from mstensor._models.providers import onnx_runtime


def parsed(text, opset=21, **stored):
    """A model from a graph in ONNX's text syntax, with these initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(each), name) for name, each in stored.items())
    return model


def one_node(op, inputs, outputs=1, opset=21, stored=(), attributes=(), **others):
    """A model of one node, and its feed. An input that is None is left out, and those at `stored` are initializers."""
    domain, _, op = op.rpartition(".")
    names = ["" if each is None else f"in{at}" for at, each in enumerate(inputs)]
    feed = {name: np.asarray(each) for name, each in zip(names, inputs, strict=True) if name}
    weights = [numpy_helper.from_array(feed.pop(names[at]), names[at]) for at in stored]
    node = helper.make_node(
        op, names, [f"out{at}" for at in range(outputs)], domain=domain, **dict(attributes), **others
    )
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
        for name, each in feed.items()
    ]
    graph = helper.make_graph([node], op, ports, list(map(helper.make_empty_tensor_value_info, node.output)), weights)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


def opened(model, device, **options):
    return ImportedModel(model, mst.empty(0, device=device).device, **options)


def tensors(feed, device):
    return {name: mst.tensor(each, device=device) for name, each in feed.items()}


def called(program, feed):
    return [each.numpy() for each in program(tensors(feed, program.device)).values()]


def outputs_of(model, feed, device):
    return called(opened(model, device), feed)


def reference(model, feed):
    """ONNX Runtime's outputs, for the graph as it is written."""
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL, 1
    return runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"]).run(None, feed)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def assert_close(actual, expected, tolerance=1e-5):
    """Floats lie within `tolerance` of their tensor's largest value, and integers within its whole part."""
    for at, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), f"output {at}"
        wide = theirs.astype(np.float64)
        bound = tolerance * abs(wide[np.isfinite(wide)]).max(initial=0) if theirs.dtype.kind == "f" else int(tolerance)
        np.testing.assert_allclose(ours.astype(np.float64), wide, 0, bound, err_msg=f"output {at}")


def assert_as_in_onnx_runtime(model, feed, device="cpu", tolerance=1e-5):
    assert_close(outputs_of(model, feed, device), reference(model, feed), tolerance)
