"""Normalisation, as it is at inference."""

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.reductions import reduced
from mstensor._models.lite.ops.rules import check_shape, from_channels_first, rule, to_channels_first
from mstensor._models.lite.values import LiteValue, apply, each, reshape


def _for_each_channel(x: LiteValue, *operands: LiteValue) -> list[LiteValue]:
    vectors = [reshape(operand, [-1]) for operand in operands]
    for vector in vectors:
        check_shape("numbers of the channels", vector, (x.shape[1],))
    return vectors


@rule("FusedBatchNorm", image=True)
def _fused_batch_norm(
    node: LiteNode, x: LiteValue, scale: LiteValue, offset: LiteValue, mean: LiteValue, variance: LiteValue
) -> list[LiteValue]:
    x = to_channels_first(node, x)
    numbers = _for_each_channel(x, scale, offset, mean, variance)
    y = apply("BatchNormalization", x, *numbers, epsilon=float(node["epsilon"]))
    return [from_channels_first(node, y), *numbers]  # A backward pass reads the numbers.


@rule("BatchNorm", image=True)
def _batch_norm(node: LiteNode, x: LiteValue, mean: LiteValue, variance: LiteValue) -> list[LiteValue]:
    ones, zeros = (apply("Expand", x.constant(number), mean.lengths()) for number in (1, 0))
    return _fused_batch_norm(node, x, ones, zeros, mean, variance)


@rule("InstanceNorm")
def _instance_norm(node: LiteNode, x: LiteValue, gamma: LiteValue, beta: LiteValue) -> LiteValue:
    if x.rank < 3:
        raise InvalidValueError(f"expected a batch of images or sequences, got the shape {x.shape}")
    x = to_channels_first(node, x)
    y = apply("InstanceNormalization", x, *_for_each_channel(x, gamma, beta), epsilon=float(node["epsilon"]))
    return from_channels_first(node, y)


@rule("LayerNormFusion")
def _layer_norm(
    node: LiteNode, x: LiteValue, gamma: LiteValue | None = None, beta: LiteValue | None = None
) -> list[LiteValue]:
    axis = x.axis(node["begin_norm_axis"])
    y = _normalized_from(axis, x, gamma, beta, float(node["epsilon"]))
    return [y, *moments(x, list(range(axis, x.rank)))] if len(node.outputs) > 1 else [y]


def _normalized_from(
    axis: int, x: LiteValue, gamma: LiteValue | None, beta: LiteValue | None, epsilon: float
) -> LiteValue:
    if gamma and gamma.shape == x.shape[axis:] == (beta or gamma).shape:
        return apply("LayerNormalization", x, gamma, beta, axis=axis, epsilon=epsilon)
    y = standardized(x, list(range(axis, x.rank)), epsilon)
    y = y * gamma if gamma else y
    return y + beta if beta else y


@rule("GroupNormFusion")
def _group_norm(node: LiteNode, x: LiteValue, gamma: LiteValue, beta: LiteValue) -> LiteValue:
    groups, along = standardized(reshape(x, [0, node["num_groups"], -1]), [2], node["epsilon"]), [1] * (x.rank - 2)
    return reshape(groups, x.lengths()) * reshape(gamma, [-1, *along]) + reshape(beta, [-1, *along])


def moments(x: LiteValue, axes: list[int]) -> tuple[LiteValue, LiteValue]:
    """The mean and the variance, with the axes kept."""
    mean = reduced("ReduceMean", x, axes)
    centred = x - mean
    return mean, reduced("ReduceMean", centred * centred, axes)


def standardized(x: LiteValue, axes: list[int], epsilon: float) -> LiteValue:
    mean, variance = moments(x, axes)
    return (x - mean) / each("Sqrt", variance + epsilon)


@rule("LRN", image=True)
def _local_response_norm(node: LiteNode, x: LiteValue) -> LiteValue:
    if node["norm_region"] not in ("", "ACROSS_CHANNELS"):
        raise InvalidValueError(f"expected the norm_region ACROSS_CHANNELS, got {node['norm_region']}")
    if not (node["alpha"] and node["beta"]):  # The converter leaves out ONNX's defaults, and ONNX Runtime refuses 0.
        return x / float(node["bias"] ** node["beta"])
    size = 2 * node["depth_radius"] + 1
    numbers = {"alpha": float(node["alpha"] * size), "beta": float(node["beta"]), "bias": float(node["bias"])}
    return from_channels_first(node, apply("LRN", to_channels_first(node, x.of_rank(4)), size=size, **numbers))


@rule("L2NormalizeFusion")
def _l2_normalize(node: LiteNode, x: LiteValue) -> LiteValue:
    squares = reduced("ReduceSumSquare", x, node["axis"] or range(x.rank))
    return x / each("Sqrt", each("Max", squares, max(node["epsilon"], 1e-6)))  # Lite takes no smaller one.


@rule("LpNormalization")
def _lp_normalize(node: LiteNode, x: LiteValue) -> LiteValue:
    return apply("LpNormalization", x, axis=node["axis"], p=node["p"])
