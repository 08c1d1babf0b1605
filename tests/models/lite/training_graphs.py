"""A linear classifier's training graph, written as MindSpore lays one out, and the same training in float64."""

import numpy as np
from models.lite.op_cases import real
from models.lite.writing import Sketch, stored

X, LABELS, WEIGHT = real(6, 4), np.int32([0, 2, 1, 1, 0, 2]), real(3, 4, seed=1)
RATE, MOMENTUM, BETAS, EPSILON, DECAY, DAMPENING = 0.1, 0.9, (0.8, 0.95), 1e-3, 0.05, 0.2


def classifier(optimizer="ApplyMomentum", *, nesterov=False, powers=True, loss="_loss_fn", rates=None):
    """Its outputs are the loss and the optimiser's. Only with `powers` do Assign nodes advance Adam's."""
    sketch = Sketch()

    def node(op, *operands, name="", **attributes):
        return sketch.add(op, *operands, name=name or f"Default/{op}", **attributes).outputs[0]

    def constant(name, values):
        return sketch.constant(stored(values, name=name))

    x, labels = sketch.input(X, name="x"), sketch.input(LABELS, name="labels")
    weight, rate = constant("weight", WEIGHT), constant("learning_rate", RATE)
    logits = node("MatMulFusion", x, weight, transpose_b=True, results=[{"dataType": 43, "name": "logits"}])
    op = "SparseSoftmaxCrossEntropyWithLogits"
    outputs = [node(op, logits, labels, name=f"Default/{loss}/op", results=[{"dataType": 43, "name": "loss"}])]
    dy = node(op, logits, labels, name=f"Gradients/{loss}/op", is_grad=True)
    gradient = node("MatMulFusion", dy, x, name="Gradients/MatMul", transpose_a=True)
    if rates:
        step = constant("global_step", [0])
        rate = node("Gather", stored(rates), step, stored([0]))
        outputs.append(node("AssignAdd", step, stored([1])))
    m, v = (constant(name, np.zeros((4, 3), np.float32)) for name in "mv")  # Only the count of cells must fit.
    betas = [constant(f"beta{at}", beta) for at, beta in enumerate(BETAS, 1)]
    if optimizer == "Adam":
        old = [constant(f"power{at}", [1.0]) for at in (1, 2)]
        new = [node("MulFusion", *pair) for pair in zip(old, betas, strict=True)]
        outputs += [node("Assign", *pair) for pair in zip(old, new, strict=True) if powers]
        operands, settings = [weight, m, v, *new, rate, *betas, stored(EPSILON), gradient], {"use_nesterov": nesterov}
    elif optimizer == "AdamWeightDecay":
        operands, settings = [weight, m, v, rate, *betas, stored(EPSILON), stored(DECAY), gradient], {}
    elif optimizer == "SGD":
        operands = [weight, gradient, rate, m, stored(MOMENTUM), constant("first", [1.0])]
        settings = {"nesterov": nesterov, "dampening": DAMPENING, "weight_decay": DECAY}
    else:
        operands, settings = [weight, m, rate, gradient, stored(MOMENTUM)], {"use_nesterov": nesterov}
    sketch.outputs = [*outputs, node(optimizer, *operands, **settings)]
    return sketch.bytes(fmkType=3)


class Reference:
    def __init__(self, optimizer="ApplyMomentum", *, nesterov=False, powers=True):
        self.optimizer, self.nesterov, self.powers = optimizer, nesterov, powers
        self.weight, self.m, self.v, self.steps, self.updates = WEIGHT.astype(np.float64), 0, 0, 0, 0

    def gradient(self, x=X):
        """The loss and its gradient."""
        self.steps += 1
        p = np.exp(x @ self.weight.T)
        p /= p.sum(1, keepdims=True)
        return -np.log(p[range(len(x)), LABELS]).mean(), (p - np.eye(3)[LABELS]).T @ x / len(x)

    def update(self, g, rate=RATE):
        (b1, b2), self.updates = BETAS, self.updates + 1
        if self.optimizer.startswith("Adam"):
            self.m, self.v = b1 * self.m + (1 - b1) * g, b2 * self.v + (1 - b2) * g * g
            step = (b1 * self.m + (1 - b1) * g if self.nesterov else self.m) / (np.sqrt(self.v) + EPSILON)
            t = self.steps if self.powers else 1
            step = step * np.sqrt(1 - b2**t) / (1 - b1**t) if self.optimizer == "Adam" else step + DECAY * self.weight
        else:
            is_sgd = self.optimizer == "SGD"
            g = g + DECAY * self.weight * is_sgd
            self.m = MOMENTUM * self.m + g * (1 - DAMPENING * (is_sgd and self.updates > 1))
            step = MOMENTUM * self.m + g if self.nesterov else self.m
        self.weight = self.weight - rate * step

    def step(self, rate=RATE):
        loss, g = self.gradient()
        self.update(g, rate)
        return loss
