"""The backward ops and losses that no exported training graph holds, against torch."""

import numpy as np
import pytest
import torch
from models.lite.op_cases import real, whole
from models.lite.running import assert_close
from models.lite.writing import one, stored
from torch.nn import functional

from mstensor._backends.cpu.device import CPU
from mstensor._models.lite import read_training
from mstensor._models.lite_training import TrainingModel

X, DY, ROW, LABELS = real(4, 3) * 2, real(4, 3, seed=1), np.abs(real(3)) + 1, whole(0, 2, 1, 2)
POSITIVE, CHANCES, ONE = np.abs(X) + 0.5, np.abs(np.tanh(DY)), np.float32([1])


def results(op, *operands, count=1, **attributes):
    sketch = one(op, *operands, results=["float32"] * count, **attributes)
    model = TrainingModel(read_training(sketch.bytes(), None), CPU)
    return [each.numpy() for each in model.predict(sketch.feed)]


def gradients(function, *arrays, dy=DY):
    tensors = [torch.tensor(each, requires_grad=True) for each in arrays]
    y = function(*tensors)
    return [each.numpy() for each in torch.autograd.grad(y, tensors, torch.tensor(dy).reshape(y.shape))]


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "function", "x"),
    [
        ("AbsGrad", (X, DY), {}, torch.abs, X),
        ("LogGrad", (DY, POSITIVE), {}, torch.log, POSITIVE),
        ("NegGrad", (DY,), {}, torch.neg, X),
        ("SqrtGrad", (POSITIVE**0.5, DY), {}, torch.sqrt, POSITIVE),
        ("RsqrtGrad", (POSITIVE**-0.5, DY), {}, torch.rsqrt, POSITIVE),
        ("PowerGrad", (DY, POSITIVE), {"power": 1.5, "scale": 2, "shift": 1}, lambda x: (2 * x + 1) ** 1.5, POSITIVE),
        ("ActivationGrad", (DY, X), {"activation_type": "RELU"}, torch.relu, X),
        ("ActivationGrad", (DY, X), {"activation_type": "GELU"}, functional.gelu, X),
        ("ActivationGrad", (DY, X), {"activation_type": "SOFTPLUS"}, functional.softplus, X),
        ("ActivationGrad", (DY, X), {"activation_type": "LEAKY_RELU", "alpha": 0.01}, functional.leaky_relu, X),
        ("FlattenGrad", (DY.ravel(), stored([4, 3])), {}, torch.flatten, X),
    ],
)
def test_a_gradient_of_one_operand(op, operands, attributes, function, x):
    assert_close(results(op, *operands, **attributes), gradients(function, x), 1e-5)


@pytest.mark.parametrize("name", ["Add", "Sub", "Mul", "Div", "Maximum", "Minimum"])
def test_a_gradient_of_two_operands_that_broadcast(name):
    operands = (X, ROW, DY) if name.endswith("imum") else (DY, X, ROW)
    assert_close(results(f"{name}Grad", *operands, count=2), gradients(getattr(torch, name.lower()), X, ROW), 1e-5)


def test_the_sigmoid_loss():
    def loss(x):
        return functional.binary_cross_entropy_with_logits(x, torch.tensor(CHANCES), reduction="none")

    assert_close(results("SigmoidCrossEntropyWithLogits", X, CHANCES), [loss(torch.tensor(X)).numpy()], 1e-5)
    assert_close(results("SigmoidCrossEntropyWithLogitsGrad", X, CHANCES, DY), gradients(loss, X), 1e-5)


@pytest.mark.parametrize(("reduction", "dy"), [("MEAN", ONE), ("REDUCTION_SUM", ONE), ("NONE", DY[:, 0].copy())])
def test_the_likelihood_loss(reduction, dy):
    def loss(x):
        name = reduction.removeprefix("REDUCTION_").lower()
        return functional.nll_loss(x, torch.tensor(LABELS).long(), torch.tensor(ROW), reduction=name)

    found, weight = results("NLLLoss", X, LABELS, ROW, count=2, reduction=reduction)
    assert_close([found], [loss(torch.tensor(X)).numpy()], 1e-5)
    operands = X, dy, LABELS, ROW, weight.reshape(1)
    assert_close(results("NLLLossGrad", *operands, reduction=reduction), gradients(loss, X, dy=dy), 1e-5)
