"""Random numbers. Each call draws anew, from the default generator or, with a seed, from the node's own."""

from __future__ import annotations

from mstensor._base.dtypes import bool_, int32, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import checked_shape
from mstensor._engine.evaluation import finish
from mstensor._functions.generator import Generator, default_generator
from mstensor._ir.node import Node
from mstensor._ir.spec import Spec
from mstensor._models.importer.element_types import CODES, TYPES
from mstensor._models.importer.rules import Ints, RuleContext, rule
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.rearranging import expand
from mstensor._ops.term import Term
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor


def _source(context: RuleContext, seed: Generator | None) -> Generator:
    context.runtime.run_each_call()
    return seed or default_generator(context.device)


@rule("RandomUniform", folds=False)
def _uniform(
    context: RuleContext,
    *,
    shape: Ints,
    dtype: int = 1,
    high: float = 1.0,
    low: float = 0.0,
    seed: Generator | None = None,
) -> Node:
    return operand(_source(context, seed).uniform(shape, low, high, dtype=TYPES[dtype]))


@rule("RandomNormal", folds=False)
def _normal(
    context: RuleContext,
    *,
    shape: Ints,
    dtype: int = 1,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: Generator | None = None,
) -> Node:
    return operand(_source(context, seed).normal(shape, mean, scale, dtype=TYPES[dtype]))


@rule("RandomUniformLike", folds=False)
def _uniform_like(
    context: RuleContext,
    like: Spec,
    *,
    dtype: int = 0,
    high: float = 1.0,
    low: float = 0.0,
    seed: Generator | None = None,
) -> Node:
    return _uniform(context, shape=like.shape, dtype=dtype or CODES[like.dtype], high=high, low=low, seed=seed)


@rule("RandomNormalLike", folds=False)
def _normal_like(
    context: RuleContext,
    like: Spec,
    *,
    dtype: int = 0,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: Generator | None = None,
) -> Node:
    return _normal(context, shape=like.shape, dtype=dtype or CODES[like.dtype], mean=mean, scale=scale, seed=seed)


@rule("Bernoulli", folds=False)
def _bernoulli(context: RuleContext, chances: Node, *, dtype: int = 0, seed: Generator | None = None) -> Node:
    is_one = Term(_uniform(context, shape=chances.shape, seed=seed)).less(Term(chances))
    return convert(is_one.node, TYPES[dtype] if dtype else chances.dtype)


@rule("Multinomial", folds=False)
def _multinomial(
    context: RuleContext, logits: Node, *, dtype: int = 0, sample_size: int = 1, seed: Generator | None = None
) -> Node:
    if len(logits.shape) != 2:
        raise InvalidValueError(f"expected logits of shape (batch, classes), got {describe([logits])}")
    source, shape = _source(context, seed), checked_shape((logits.shape[0], sample_size, logits.shape[1]), logits.dtype)
    repeated = Tensor(finish(convert(expand(logits, 1), logits.dtype, shape)))
    return convert(operand(source.categorical(repeated)), TYPES[dtype] if dtype else int32)


@rule("Dropout", folds=False)
def _dropout(
    context: RuleContext,
    x: Node,
    ratio: float = 0.5,
    training_mode: bool = False,
    *,
    is_test: int = 1,
    seed: Generator | None = None,
) -> tuple[Node, Node]:
    if not (training_mode and ratio):
        return x, filled(1, x.shape, bool_ if context.opset >= 10 else x.dtype, x.device)
    if not 0 < ratio < 1:
        raise InvalidValueError(f"expected a ratio from 0 to below 1, got {ratio}")
    keeps = Term(_uniform(context, shape=x.shape, seed=seed)).greater_equal(ratio)
    return convert(keeps.where(Term(convert(x, summed_in(x.dtype))) / (1 - ratio), 0).node, x.dtype), keeps.node
