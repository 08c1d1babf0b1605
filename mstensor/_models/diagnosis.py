"""What `mstensor doctor` says of models."""

import warnings

from mstensor._base.errors import MissingDependencyError
from mstensor._base.extras import require
from mstensor._models.model import Model
from mstensor._models.providers import CPU, ENGINE, ON_GPU, onnx_runtime


def summary() -> str:
    """Where a model computes when `gpu` is asked for, found by opening one. Models are optional, so it never fails."""
    try:
        runtime = f"ONNX Runtime {onnx_runtime().__version__}"
        with warnings.catch_warnings(record=True), Model(_smallest_model(), device="cpu", providers=ON_GPU) as model:
            provider, causes = model.providers[0], model._live().passed_over
    except MissingDependencyError as error:
        return f"none can be opened: {error}"
    where = {CPU: "the CPU", ENGINE: "mstensor's engine"}.get(provider, provider)
    return ". ".join([f"{runtime}; on gpu they compute on {where}", *causes])


def _smallest_model() -> bytes:
    text = '<ir_version: 8, opset_import: ["" : 17]> negate (float[1] x) => (float[1] y) { y = Neg(x) }'
    model: bytes = require("onnx.parser", "model").parse_model(text).SerializeToString()
    return model
