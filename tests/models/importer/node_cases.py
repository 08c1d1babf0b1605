"""The node tests of the `onnx` package, run through the importer."""

import importlib
import pkgutil
import warnings

import numpy as np
import onnx
import onnx.backend.test.case.node as package
from models.importer.running import outputs_of
from onnx import numpy_helper

from mstensor._backends.cpu.device import CPU
from mstensor._models.importer.element_types import TYPES
from mstensor._models.importer.parsing import Parser, read_inline

MODULES = [each.name for each in pkgutil.iter_modules(package.__path__) if not each.ispkg]
# Their expected values are those of NumPy's random generator.
_RANDOM = "test_bernoulli", "test_training_dropout", "test_random", "test_multinomial"


def cases(modules=None):
    """The cases of some modules, or of all, whose ports are tensors of our types."""
    found = package._NodeTestCases  # Importing a module adds its cases. The package's own call imports them all.
    with warnings.catch_warnings(action="ignore"):
        if modules is None:
            return list(filter(_is_ours, package.collect_testcases()))
        before = len(found)
        for name in modules:
            importlib.import_module(f"{package.__name__}.{name}")
    return list(filter(_is_ours, found[before:]))


def _is_ours(case):
    ports = [*case.model.graph.input, *case.model.graph.output]
    is_random = case.name.startswith(_RANDOM) and "zero_ratio" not in case.name
    return not is_random and all(each.type.tensor_type.elem_type in TYPES for each in ports)


def _arrays(values):
    return [numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else np.asarray(each) for each in values]


def passes(case, device, stored=False):
    """Whether the case runs, and False if it is refused at load. A wrong value raises.

    With `stored`, the inputs are part of the file, so that they are folded while tracing.
    """
    parser = Parser(case.model.functions, CPU, read_inline)
    parser.model(case.model, None)
    if parser.missing:
        return False
    for inputs, outputs in case.data_sets:
        model, feed = (
            case.model,
            dict(zip((each.name for each in case.model.graph.input), _arrays(inputs), strict=True)),
        )
        if stored:
            model = onnx.ModelProto.FromString(model.SerializeToString())
            model.graph.initializer.extend(numpy_helper.from_array(feed.pop(name), name) for name in list(feed))
        for ours, theirs in zip(outputs_of(model, feed, device), _arrays(outputs), strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), case.name
            if theirs.dtype.kind != "f":
                np.testing.assert_array_equal(ours, theirs, case.name)
                continue
            # The expected values were themselves computed in their type, with a rounding at each step.
            rounding = 2 * np.finfo(theirs.dtype).eps * abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, case.rtol, max(case.atol, rounding), err_msg=case.name)
    return True
