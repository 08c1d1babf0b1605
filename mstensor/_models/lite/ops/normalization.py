"""Normalisation, as it is at inference."""

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import Node
from mstensor._models.lite.ops.reductions import reduced
from mstensor._models.lite.ops.rules import from_channels_first, rule, to_channels_first
from mstensor._models.lite.values import Value, apply, each, reshape


@rule("FusedBatchNorm", image=True)
def _fused_batch_norm(node: Node, x: Value, scale: Value, offset: Value, mean: Value, variance: Value) -> Value:
    numbers = [reshape(each, [-1]) for each in (scale, offset, mean, variance)]
    y = apply("BatchNormalization", to_channels_first(node, x), *numbers, epsilon=float(node["epsilon"]))
    return from_channels_first(node, y)


@rule("BatchNorm", image=True)
def _batch_norm(node: Node, x: Value, mean: Value, variance: Value) -> Value:
    ones, zeros = (apply("Expand", x.constant(number), mean.lengths()) for number in (1, 0))
    return _fused_batch_norm(node, x, ones, zeros, mean, variance)


@rule("InstanceNorm")
def _instance_norm(node: Node, x: Value, gamma: Value, beta: Value) -> Value:
    return apply("InstanceNormalization", x, reshape(gamma, [-1]), reshape(beta, [-1]), epsilon=float(node["epsilon"]))


@rule("LayerNormFusion")
def _layer_norm(node: Node, x: Value, gamma: Value | None = None, beta: Value | None = None) -> Value:
    axis, epsilon = x.axis(node["begin_norm_axis"]), float(node["epsilon"])
    if gamma and gamma.shape == x.shape[axis:]:
        return apply("LayerNormalization", x, gamma, beta, axis=axis, epsilon=epsilon)
    y = _standardized(x, list(range(axis, x.rank)), epsilon)
    y = y * gamma if gamma else y
    return y + beta if beta else y


@rule("GroupNormFusion")
def _group_norm(node: Node, x: Value, gamma: Value, beta: Value) -> Value:
    groups, along = _standardized(reshape(x, [0, node["num_groups"], -1]), [2], node["epsilon"]), [1] * (x.rank - 2)
    return reshape(groups, x.lengths()) * reshape(gamma, [-1, *along]) + reshape(beta, [-1, *along])


def _standardized(x: Value, axes: list[int], epsilon: float) -> Value:
    centred = x - reduced("ReduceMean", x, axes)
    return centred / each("Sqrt", reduced("ReduceMean", centred * centred, axes) + epsilon)


@rule("LRN", image=True)
def _local_response_norm(node: Node, x: Value) -> Value:
    if node["norm_region"] not in ("", "ACROSS_CHANNELS"):
        raise InvalidValueError(f"expected the norm_region ACROSS_CHANNELS, got {node['norm_region']}")
    if not (node["alpha"] and node["beta"]):  # The converter leaves out ONNX's defaults, and ONNX Runtime refuses 0.
        return x / float(node["bias"] ** node["beta"])
    size = 2 * node["depth_radius"] + 1
    numbers = {"alpha": float(node["alpha"] * size), "beta": float(node["beta"]), "bias": float(node["bias"])}
    return from_channels_first(node, apply("LRN", to_channels_first(node, x.of_rank(4)), size=size, **numbers))


@rule("L2NormalizeFusion")
def _l2_normalize(node: Node, x: Value) -> Value:
    squares = reduced("ReduceSumSquare", x, node["axis"] or range(x.rank))
    return x / each("Sqrt", each("Max", squares, node["epsilon"]))


@rule("LpNormalization")
def _lp_normalize(node: Node, x: Value) -> Value:
    return apply("LpNormalization", x, axis=node["axis"], p=node["p"])
