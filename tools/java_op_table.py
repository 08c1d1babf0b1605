"""Which Python function becomes which Java methods. The elementwise ones come from the op table instead.

A row is a function of `mstensor` and Java's parameters. Each `|` ends an overload, so `f(a | b)` gives `f(a)` and
`f(a, b)`. The tensor that a method is called on is the function's first argument. A parameter has its Python name in
camel case, unless `PARAMETER_NAMES` or an `=name` says otherwise, and with `?` it may be null. The Javadoc is the
function's docstring, with the tags of `javadoc_tags.py`.
"""

from typing import NamedTuple

# Every other name is Python's, in camel case.
METHOD_NAMES = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "floor_divide": "floorDiv",
    "negative": "neg",
    "allclose": "allClose",
    "isnan": "isNaN",
    "isinf": "isInfinite",
    "isfinite": "isFinite",
}
PARAMETER_NAMES = {"keepDims": "keepdims", "dataType": "dtype", "axes": "axis", "right": "x2", "tensors": "arrays"}
RESULT_NAMES = {"EighResult": "Eigh", "QRResult": "Qr", "SlogdetResult": "Slogdet", "SVDResult": "Svd"}


class Family(NamedTuple):
    """One generated class. `elementwise` names modules of `mstensor/_ops/rows`."""

    name: str
    summary: str
    rows: str = ""
    elementwise: str = ""


def _reducing(names: str, more: str = "") -> str:
    return "".join(
        f"""
        {name}(| int... axes)
        {name}(int axis, boolean keepDims)
        {name}(int[] axes, boolean keepDims{more and f" | {more}"})"""
        for name in names.split()
    )


# Each extends the one before it. They are hidden behind `TensorOps`, which extends the last.
METHODS = (
    Family(
        "ArithmeticOps",
        "Arithmetic and rounding, element by element.",
        """
        clip(MSTensor min, MSTensor max)
        clip(long min, long max)
        clip(double min, double max)
        astype(int dataType)
        stop_gradient()""",
        "arithmetic",
    ),
    Family("MathOps", "Exponentials, logarithms and trigonometry.", "rsqrt()", "exponentials trigonometry"),
    Family(
        "LogicOps",
        "Comparisons, logic and bits, element by element.",
        "allclose(MSTensor other=b | double rtol, double atol | boolean equalNan)",
        "logic",
    ),
    Family(
        "ShapeOps",
        "Ops that rearrange, repeat and pick elements.",
        """
        permute_dims(int... axes)
        matrix_transpose()
        moveaxis(int source, int destination)
        moveaxis(int[] source, int[] destination)
        squeeze(| int... axes)
        expand_dims(int... axes)
        broadcast_to(int... shape)
        flip(| int... axes)
        roll(int shift | int axis)
        roll(int[] shift, int[] axes)
        repeat(int repeats | int axis)
        repeat(MSTensor repeats | int axis)
        tile(int... repetitions)
        pad(int padWidth | String mode)
        pad(int[][] padWidth | String mode)
        pad(int[][] padWidth, long constantValues)
        pad(int[][] padWidth, double constantValues)
        tril(| int k)
        triu(| int k)
        unstack(| int axis)
        split(int sections=indices_or_sections | int axis)
        split(int[] indices=indices_or_sections | int axis)
        index_add(MSTensor indices, MSTensor values | int axis)
        take(MSTensor indices | int axis)
        take_along_axis(MSTensor indices | int axis)
        empty_like(| int dataType)
        zeros_like(| int dataType)
        ones_like(| int dataType)
        full_like(long fillValue | int dataType)
        full_like(double fillValue | int dataType)""",
    ),
    Family(
        "ReductionOps",
        "Ops that fold axes, all of them unless some are given. With {@code keepDims}, those stay with length 1.",
        _reducing("sum prod", "int dataType")
        + _reducing("mean median max min argmax argmin any all count_nonzero logsumexp")
        + _reducing("var std", "double correction"),
    ),
    Family(
        "SequenceOps",
        "Ops that scan, sort and search.",
        """
        cumulative_sum(| int axis | boolean includeInitial | int dataType)
        cumulative_prod(| int axis | boolean includeInitial | int dataType)
        diff(| int n | int axis | MSTensor? prepend, MSTensor? append)
        sort(| int axis | boolean descending)
        argsort(| int axis | boolean descending)
        top_k(int k | int axis | boolean largest)
        searchsorted(MSTensor values=x2 | String side | MSTensor sorter)
        nonzero()
        bincount(| MSTensor? weights, int minlength | int length)
        unique_values()
        unique_counts()
        unique_inverse()
        unique_all()""",
    ),
    Family(
        "LinearAlgebraOps",
        "Products, norms and decompositions. The last two axes hold a matrix, and any before them a stack.",
        """
        matmul(MSTensor right)
        vecdot(MSTensor right | int axis)
        tensordot(MSTensor right | int axes)
        tensordot(MSTensor right, int[][] axes)
        linalg.outer(MSTensor right)
        linalg.cross(MSTensor right | int axis)
        linalg.diagonal(| int offset)
        linalg.trace(| int offset | int dataType)
        linalg.vector_norm(| double ord | int[] axes, boolean keepDims)
        linalg.matrix_norm(| double ord | boolean keepDims)
        linalg.matrix_norm(String ord | boolean keepDims)
        linalg.matrix_power(int n)
        linalg.matrix_rank(| double rtol)
        linalg.det()
        linalg.slogdet()
        linalg.inv()
        linalg.pinv(| double rtol)
        linalg.solve(MSTensor right)
        linalg.cholesky(| boolean upper)
        linalg.qr(| String mode)
        linalg.eigh()
        linalg.eigvalsh()
        linalg.svd(| boolean fullMatrices)
        linalg.svdvals()""",
    ),
    Family(
        "NetworkOps",
        "The ops of neural networks, with the conventions of {@code torch.nn.functional}. Pictures have the shape "
        "(batch, channels, height, width), and an array of sizes has one for the height and one for the width.",
        """
        nn.linear(MSTensor weight | MSTensor? bias)
        nn.embedding(MSTensor weight | int paddingIdx)
        nn.dropout(double p | boolean training)
        nn.conv1d(MSTensor weight | MSTensor? bias | int stride, int padding | int dilation, int groups)
        nn.conv1d(MSTensor weight, MSTensor? bias, String padding | int dilation, int groups)
        nn.conv_transpose2d(MSTensor weight | MSTensor? bias | int stride, int padding | int outputPadding
            | int groups, int dilation)
        nn.conv_transpose2d(MSTensor weight, MSTensor? bias, int[] stride, int[] padding | int[] outputPadding
            | int groups, int[] dilation)
        nn.interpolate(int[] size | String mode | boolean alignCorners | boolean antialias)
        nn.interpolate(double scaleFactor | String mode | boolean alignCorners | boolean antialias)
        nn.conv2d(MSTensor weight | MSTensor? bias | int stride, int padding | int dilation, int groups)
        nn.conv2d(MSTensor weight, MSTensor? bias, int[] stride, int[] padding | int[] dilation, int groups)
        nn.conv2d(MSTensor weight, MSTensor? bias, String padding | int dilation, int groups)
        nn.max_pool2d(int kernelSize | int stride | int padding | int dilation, boolean ceilMode)
        nn.max_pool2d(int[] kernelSize, int[] stride, int[] padding | int[] dilation, boolean ceilMode)
        nn.avg_pool2d(int kernelSize | int stride | int padding | boolean ceilMode, boolean countIncludePad)
        nn.avg_pool2d(int[] kernelSize, int[] stride, int[] padding
            | boolean ceilMode, boolean countIncludePad | int divisorOverride)
        nn.batch_norm(MSTensor runningMean, MSTensor runningVar | MSTensor? weight, MSTensor? bias | double eps)
        nn.batch_norm(MSTensor? runningMean, MSTensor? runningVar, MSTensor? weight, MSTensor? bias, boolean training
            | double momentum, double eps)
        nn.group_norm(int numGroups | MSTensor? weight, MSTensor? bias | double eps)
        nn.rms_norm(int[] normalizedShape | MSTensor? weight | double eps)
        nn.layer_norm(int[] normalizedShape | MSTensor? weight, MSTensor? bias | double eps)
        nn.gelu(| String approximate)
        nn.silu()
        softmax(| int axis)
        nn.log_softmax(| int axis=dim)
        nn.cross_entropy(MSTensor target | MSTensor? weight, long ignoreIndex, String reduction | double labelSmoothing)
        nn.mse_loss(MSTensor target | String reduction | MSTensor? weight)
        nn.binary_cross_entropy_with_logits(MSTensor target | MSTensor? weight, String reduction | MSTensor? posWeight)
        nn.one_hot(| int numClasses)
        nn.scaled_dot_product_attention(MSTensor key, MSTensor value | MSTensor? attnMask | boolean isCausal
            | double scale | boolean enableGqa)
        nn.scaled_dot_product_attention(MSTensor key, MSTensor value, MSTensor? attnMask, double dropoutP,
            boolean isCausal | double scale | boolean enableGqa)""",
    ),
)

# `Tensors` extends it.
FUNCTIONS = Family(
    "TensorFunctions",
    "The ops of {@link Tensors}, which is the only subclass: those that start from no tensor or from several.",
    """
    arange(long stop=start)
    arange(long start, long stop | long step | int dataType)
    arange(double stop=start)
    arange(double start, double stop | double step | int dataType)
    linspace(double start, double stop, int num | boolean endpoint | int dataType)
    concat(List<MSTensor> tensors | int axis)
    stack(List<MSTensor> tensors | int axis)
    broadcast_arrays(MSTensor... tensors)
    meshgrid(MSTensor... tensors)
    meshgrid(String indexing, MSTensor... tensors)
    einsum(String subscripts, MSTensor... operands)""",
)
