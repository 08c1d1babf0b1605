"""What the importer's tests share."""

import numpy as np
import onnx.parser
from onnx import numpy_helper

import mstensor as mst
from mstensor._models.importer import ImportedModel
from mstensor._models.providers import onnx_runtime


def parsed(text, opset=21, **stored):
    """A model from a graph in ONNX's text syntax, with these initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(each), name) for name, each in stored.items())
    return model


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
