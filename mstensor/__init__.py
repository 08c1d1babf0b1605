"""One tensor for Java and Python, in one process, on any GPU."""

import importlib as _importlib
import typing as _typing

from mstensor._base import threads as _threads  # noqa: F401 (first, as OpenBLAS reads its settings when NumPy loads)

# isort: split
from mstensor import initializers
from mstensor._backends.devices import GPUContext
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import bool_ as bool
from mstensor._base.dtypes import float16, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64
from mstensor._base.errors import MSTensorError
from mstensor._base.layout import Format
from mstensor._base.records import QuantParam, SharedBuffer, TensorDescriptor
from mstensor._base.stats import stats
from mstensor._base.version import __version__
from mstensor._functions.composed import astype, clip, matmul, softmax, stop_gradient
from mstensor._functions.creation import create_tensor, empty, from_dlpack, tensor
from mstensor._functions.cumulative import cumulative_prod, cumulative_sum
from mstensor._functions.elementwise import (
    abs,
    acos,
    acosh,
    add,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    ceil,
    conj,
    copysign,
    cos,
    cosh,
    divide,
    equal,
    erf,
    exp,
    expm1,
    floor,
    floor_divide,
    greater,
    greater_equal,
    hypot,
    imag,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    multiply,
    negative,
    nextafter,
    not_equal,
    positive,
    pow,
    real,
    reciprocal,
    relu,
    remainder,
    round,
    sigmoid,
    sign,
    signbit,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    trunc,
    where,
)
from mstensor._functions.makers import eye, full, none, ones, zeros
from mstensor._functions.manipulation import broadcast_to, concat, expand_dims, permute_dims, squeeze, stack, take
from mstensor._functions.ordering import argsort, sort, top_k
from mstensor._functions.quantization import dequantize, quantize
from mstensor._functions.reductions import all, any, argmax, argmin, max, mean, min, prod, sum
from mstensor._functions.sampling import random_normal, uniform
from mstensor._functions.scientific import einsum, logsumexp, pad
from mstensor._io.files import NpyFile, load, save
from mstensor._io.printing import log_tensor, print
from mstensor._io.sharing import from_descriptor, share
from mstensor._io.weights import load_weights, save_weights
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.compiling import compile
from mstensor._transforms.gradients import grad, parameter, value_and_grad
from mstensor._transforms.graphs import evaluate, graph_mode
from mstensor.initializers import InitType, initialize

# These load on first use, so that importing the package stays nearly as quick as importing NumPy.
_LAZY = {"java": "mstensor.java", "nn": "mstensor.nn", "vision": "mstensor.vision", "Model": "mstensor._models.model"}

if _typing.TYPE_CHECKING:
    from mstensor import java as java
    from mstensor import nn as nn
    from mstensor import vision as vision
    from mstensor._models.model import Model as Model
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'mstensor' has no attribute {name!r}")
        module = _importlib.import_module(_LAZY[name])
        return module if module.__name__.endswith(name) else getattr(module, name)


__all__ = [
    "DataType",
    "Format",
    "GPUContext",
    "InitType",
    "MSTensorError",
    "NpyFile",
    "QuantParam",
    "SharedBuffer",
    "Tensor",
    "TensorDescriptor",
    "__version__",
    "abs",
    "acos",
    "acosh",
    "add",
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "asin",
    "asinh",
    "astype",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "bool",
    "broadcast_to",
    "ceil",
    "clip",
    "compile",
    "concat",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "create_tensor",
    "cumulative_prod",
    "cumulative_sum",
    "dequantize",
    "divide",
    "einsum",
    "empty",
    "equal",
    "erf",
    "evaluate",
    "exp",
    "expand_dims",
    "expm1",
    "eye",
    "float16",
    "float32",
    "float64",
    "floor",
    "floor_divide",
    "from_descriptor",
    "from_dlpack",
    "full",
    "grad",
    "graph_mode",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "initialize",
    "initializers",
    "int8",
    "int16",
    "int32",
    "int64",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "load",
    "load_weights",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_tensor",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "multiply",
    "negative",
    "nextafter",
    "none",
    "not_equal",
    "ones",
    "pad",
    "parameter",
    "permute_dims",
    "positive",
    "pow",
    "print",
    "prod",
    "quantize",
    "random_normal",
    "real",
    "reciprocal",
    "relu",
    "remainder",
    "round",
    "save",
    "save_weights",
    "share",
    "sigmoid",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "softmax",
    "sort",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "stats",
    "stop_gradient",
    "subtract",
    "sum",
    "take",
    "tan",
    "tanh",
    "tensor",
    "top_k",
    "trunc",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uniform",
    "value_and_grad",
    "where",
    "zeros",
]
