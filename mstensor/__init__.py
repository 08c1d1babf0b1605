"""One tensor for Java and Python, in one process, on any GPU."""

import importlib as _importlib
import typing as _typing
from math import e, inf, nan, pi

from mstensor._base.collector import lasting_objects as _lasting_objects

with _lasting_objects():
    _importlib.import_module("mstensor._base.threads")  # First, as OpenBLAS reads its settings when NumPy loads.
    _importlib.import_module("mstensor._tensor.tensor")

from mstensor._backends.devices import GPUContext
from mstensor._base.cancellation import deadline
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import bool_ as bool
from mstensor._base.dtypes import (
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from mstensor._base.errors import MSTensorError
from mstensor._base.layout import Format
from mstensor._base.records import QuantParam, SharedBuffer, TensorDescriptor
from mstensor._base.stats import stats
from mstensor._base.version import __version__
from mstensor._functions.composed import astype, clip, diff, matmul, softmax, stop_gradient, tensordot, vecdot
from mstensor._functions.creation import asarray, create_tensor, empty, empty_like, from_dlpack, tensor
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
)
from mstensor._functions.makers import arange, eye, full, full_like, linspace, none, ones, ones_like, zeros, zeros_like
from mstensor._functions.manipulation import (
    broadcast_arrays,
    broadcast_to,
    concat,
    expand_dims,
    flip,
    matrix_transpose,
    meshgrid,
    moveaxis,
    permute_dims,
    repeat,
    reshape,
    roll,
    squeeze,
    stack,
    take,
    take_along_axis,
    tile,
    tril,
    triu,
    unstack,
)
from mstensor._functions.quantization import dequantize, quantize
from mstensor._functions.reductions import all, any, argmax, argmin, max, mean, min, prod, std, sum, var
from mstensor._functions.sampling import random_normal, uniform
from mstensor._functions.searching import (
    count_nonzero,
    nonzero,
    searchsorted,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
    where,
)
from mstensor._functions.trees import tree_map
from mstensor._io.printing import log_tensor, print
from mstensor._tensor.protocols import API_VERSIONS as _API_VERSIONS
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.gradients import grad, parameter, value_and_grad
from mstensor._transforms.graphs import evaluate, graph_mode

__array_api_version__ = _API_VERSIONS[-1]
newaxis = None

# These load on first use, so that importing the package stays nearly as quick as importing NumPy.
_LAZY_NAMES = {
    "_functions.extras": "allclose bincount index_add median rsqrt split",
    "_functions.inspection": "__array_namespace_info__ can_cast finfo iinfo isdtype result_type",
    "_functions.ordering": "argsort sort top_k",
    "_functions.scientific": "einsum logsumexp pad",
    "_io.files": "NpyFile load save",
    "_io.profiles": "Profile profile",
    "_io.sharing": "from_descriptor share",
    "_io.weights": "load_weights save_weights",
    "_models.model": "Model",
    "_text.tokenizer": "Tokenizer",
    "_transforms.compiling": "compile",
    "_transforms.custom": "custom_gradient",
    "_transforms.vectorizing": "vmap",
    "initializers": "InitType initialize",
}
_LAZY = {name: name for name in ("fft", "initializers", "java", "linalg", "nn", "optim", "random", "vision")}
_LAZY |= {name: module for module, names in _LAZY_NAMES.items() for name in names.split()}

if _typing.TYPE_CHECKING:
    from mstensor import fft as fft
    from mstensor import initializers as initializers
    from mstensor import java as java
    from mstensor import linalg as linalg
    from mstensor import nn as nn
    from mstensor import optim as optim
    from mstensor import random as random
    from mstensor import vision as vision
    from mstensor._functions.extras import allclose, bincount, index_add, median, rsqrt, split
    from mstensor._functions.inspection import __array_namespace_info__, can_cast, finfo, iinfo, isdtype, result_type
    from mstensor._functions.ordering import argsort, sort, top_k
    from mstensor._functions.scientific import einsum, logsumexp, pad
    from mstensor._io.files import NpyFile, load, save
    from mstensor._io.profiles import Profile as Profile
    from mstensor._io.profiles import profile as profile
    from mstensor._io.sharing import from_descriptor, share
    from mstensor._io.weights import load_weights as load_weights
    from mstensor._io.weights import save_weights as save_weights
    from mstensor._models.model import Model as Model
    from mstensor._text.tokenizer import Tokenizer as Tokenizer
    from mstensor._transforms.compiling import compile as compile
    from mstensor._transforms.custom import custom_gradient
    from mstensor._transforms.vectorizing import vmap as vmap
    from mstensor.initializers import InitType, initialize
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'mstensor' has no attribute {name!r}")
        module = _importlib.import_module(f"mstensor.{_LAZY[name]}")
        globals()[name] = found = module if _LAZY[name] == name else getattr(module, name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})


__all__ = [
    "DataType",
    "Format",
    "GPUContext",
    "InitType",
    "MSTensorError",
    "NpyFile",
    "Profile",
    "QuantParam",
    "SharedBuffer",
    "Tensor",
    "TensorDescriptor",
    "__array_api_version__",
    "__array_namespace_info__",
    "__version__",
    "abs",
    "acos",
    "acosh",
    "add",
    "all",
    "allclose",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "asarray",
    "asin",
    "asinh",
    "astype",
    "atan",
    "atan2",
    "atanh",
    "bincount",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "bool",
    "broadcast_arrays",
    "broadcast_to",
    "can_cast",
    "ceil",
    "clip",
    "compile",
    "complex64",
    "complex128",
    "concat",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "count_nonzero",
    "create_tensor",
    "cumulative_prod",
    "cumulative_sum",
    "custom_gradient",
    "deadline",
    "dequantize",
    "diff",
    "divide",
    "e",
    "einsum",
    "empty",
    "empty_like",
    "equal",
    "erf",
    "evaluate",
    "exp",
    "expand_dims",
    "expm1",
    "eye",
    "fft",
    "finfo",
    "flip",
    "float16",
    "float32",
    "float64",
    "floor",
    "floor_divide",
    "from_descriptor",
    "from_dlpack",
    "full",
    "full_like",
    "grad",
    "graph_mode",
    "greater",
    "greater_equal",
    "hypot",
    "iinfo",
    "imag",
    "index_add",
    "inf",
    "initialize",
    "initializers",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "linalg",
    "linspace",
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
    "matrix_transpose",
    "max",
    "maximum",
    "mean",
    "median",
    "meshgrid",
    "min",
    "minimum",
    "moveaxis",
    "multiply",
    "nan",
    "negative",
    "newaxis",
    "nextafter",
    "none",
    "nonzero",
    "not_equal",
    "ones",
    "ones_like",
    "pad",
    "parameter",
    "permute_dims",
    "pi",
    "positive",
    "pow",
    "print",
    "prod",
    "profile",
    "quantize",
    "random_normal",
    "real",
    "reciprocal",
    "relu",
    "remainder",
    "repeat",
    "reshape",
    "result_type",
    "roll",
    "round",
    "rsqrt",
    "save",
    "save_weights",
    "searchsorted",
    "share",
    "sigmoid",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "softmax",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "stats",
    "std",
    "stop_gradient",
    "subtract",
    "sum",
    "take",
    "take_along_axis",
    "tan",
    "tanh",
    "tensor",
    "tensordot",
    "tile",
    "top_k",
    "tree_map",
    "tril",
    "triu",
    "trunc",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uniform",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unstack",
    "value_and_grad",
    "var",
    "vecdot",
    "vmap",
    "where",
    "zeros",
    "zeros_like",
]
