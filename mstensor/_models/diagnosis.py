"""What `mstensor doctor` says of models."""

from mstensor._base.errors import DeviceError, MissingDependencyError
from mstensor._base.extras import require
from mstensor._models.providers import gpu_provider, onnx_runtime


def summary() -> str:
    """Where a model computes when `gpu` is asked for, found by opening one. Models are optional, so it never fails."""
    try:
        runtime = f"ONNX Runtime {onnx_runtime().__version__}"
        return f"{runtime}; on gpu they compute on {gpu_provider(_smallest_model())}"
    except MissingDependencyError as error:
        return f"none can be opened: {error}"
    except DeviceError as error:
        return f"{runtime}; on gpu they compute on the CPU. {error}"


def _smallest_model() -> bytes:
    text = '<ir_version: 8, opset_import: ["" : 17]> negate (float[1] x) => (float[1] y) { y = Neg(x) }'
    model: bytes = require("onnx.parser", "model").parse_model(text).SerializeToString()
    return model
