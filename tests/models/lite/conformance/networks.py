"""Runs in Python 3.7 with MindSpore 2.0.0: exports small networks, for what only MindSpore's own exporter writes.

    .tools/lite/bin/python -m pip install mindspore==2.0.0
    .tools/lite/bin/python tests/models/lite/conformance/networks.py FOLDER [NAME ...]

A network for inference gets a folder that `worker.py` can run. A training step gets `source.mindir`, which `worker.py`
converts, and `steps.npz`: its batch, MindSpore's losses on that batch, and the network's prediction afterwards.
"""

import os
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn, ops

STEPS = 4
RNG = np.random.RandomState(0)


def real(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def classes(count, *shape):
    return RNG.randint(count, size=shape).astype(np.int32)


def one_hot(count, rows):
    return np.eye(count, dtype=np.float32)[classes(count, rows)]


class WithNumber(nn.Cell):
    def construct(self, x):
        return ops.relu(x), 3


class WithLabels(nn.Cell):
    def construct(self, x, labels):
        return ops.relu(x), labels


class WithWeight(nn.Cell):
    def __init__(self):
        super().__init__()
        self.anchors = ms.Parameter(ms.Tensor(real(3)), name="anchors")

    def construct(self, x):
        return x * self.anchors, self.anchors


class Mixed(nn.Cell):
    def construct(self, x):
        values, indices = ops.TopK(sorted=False)(x, 2)
        return ops.tile(x, (2, 1, 2)), ops.L2Normalize(-1, 1e-12)(x * 1e-4), values, indices


class Branches(nn.Cell):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, (3, 2), stride=(2, 1), pad_mode="pad", padding=(1, 0, 0, 1), has_bias=True)
        self.grouped = nn.Conv2d(2, 4, 3, group=2, dilation=2)
        self.gate, self.head = nn.Dense(6, 6), nn.Dense(6, 5)

    def construct(self, x):
        x = ops.tanh(self.stem(x))
        x = ops.concat((self.grouped(x[:, :2]), x[:, 2:]), 1)
        x = x * ops.sigmoid(self.gate(x.mean((2, 3)))).reshape(-1, 6, 1, 1)
        return self.head(x[:, :, ::2, 1:].mean((2, 3)))


class Encoder(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(11, 8), nn.LayerNorm((8,))
        self.query, self.up, self.head = nn.Dense(8, 8), nn.Dense(8, 6), nn.Dense(6, 3)

    def construct(self, ids):
        x = self.norm(self.embedding(ids))
        x = x + ops.bmm(ops.softmax(ops.BatchMatMul(transpose_b=True)(self.query(x), x) * 0.3), x)
        return self.head(ops.HSigmoid()(self.up(x))[:, 0])


class Upsampling(nn.Cell):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(2, 3, 3, stride=2)
        self.up, self.last = nn.Conv2dTranspose(3, 2, 3, stride=2), nn.Conv2d(2, 1, 1)

    def construct(self, x):
        x = self.up(ops.ResizeBilinear((4, 5), align_corners=True)(self.down(x)))
        return self.last(ops.ResizeNearestNeighbor((11, 12))(ops.Pad(((0, 0), (0, 0), (1, 0), (0, 1)))(x)))


def mobile():
    return nn.SequentialCell(
        *(nn.Conv2d(3, 4, 3, stride=2), nn.BatchNorm2d(4), nn.ReLU6(), nn.MaxPool2d(3, 2, "same")),
        *(nn.Conv2d(4, 4, 3, group=4), nn.BatchNorm2d(4), nn.HSwish(), nn.AvgPool2d(2, 1)),
        *(nn.Flatten(), nn.Dense(24, 5)),
    )


def dense(*middle):
    return nn.SequentialCell(nn.Dense(5, 6), *middle, nn.Dense(6, 3))


def frozen(network):
    """Only the last layer learns."""
    for weight in network.trainable_params()[:-2]:
        weight.requires_grad = False
    return network


def sparse():
    return nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")


def momentum(weights):
    return nn.Momentum(weights, 0.05, 0.9)


INFERENCE = {
    "number": lambda: (WithNumber(), [real(2, 3)]),
    "labels": lambda: (WithLabels(), [real(2, 3), classes(3, 2)]),
    "weight": lambda: (WithWeight(), [real(2, 3)]),
    "mixed": lambda: (Mixed(), [real(2, 3, 5)]),
}
# The wheel's converter has no mode for training. It drops the Assign nodes that Adam and schedules need.
# The network, the loss, a function from the weights to the optimiser, and a batch.
TRAINING = {
    "mobile": lambda: (mobile(), sparse(), momentum, [real(4, 3, 11, 14), classes(5, 4)]),
    "branches": lambda: (
        Branches(),
        nn.SoftmaxCrossEntropyWithLogits(reduction="mean"),
        lambda weights: nn.SGD(weights, 0.2, 0.8, dampening=0.1, weight_decay=0.01),
        [real(3, 3, 8, 7), one_hot(5, 3)],
    ),
    "encoder": lambda: (Encoder(), sparse(), momentum, [classes(11, 4, 5), classes(3, 4)]),
    "upsampling": lambda: (
        Upsampling(),
        nn.BCELoss(reduction="mean"),
        momentum,
        [real(2, 2, 6, 7), classes(2, 2, 1, 11, 12).astype(np.float32)],
    ),
    "normalized": lambda: (
        dense(nn.BatchNorm1d(6), nn.ELU()),
        nn.SmoothL1Loss(0.7),
        lambda weights: nn.SGD(weights, 0.02, 0.9, nesterov=True),
        [real(6, 5), real(6, 3)],
    ),
    "sigmoid": lambda: (
        dense(nn.LeakyReLU()),
        ops.SigmoidCrossEntropyWithLogits(),
        momentum,
        [real(4, 5), one_hot(3, 4)],
    ),
    "frozen": lambda: (frozen(mobile()), sparse(), momentum, [real(4, 3, 11, 14), classes(5, 4)]),
    "dropout": lambda: (dense(nn.ReLU(), nn.Dropout(p=0.25)), sparse(), momentum, [real(8, 5), classes(3, 8)]),
}


def export_inference(name):
    network, feed = INFERENCE[name]()
    ms.export(network, *map(ms.Tensor, feed), file_name="model", file_format="MINDIR")
    np.savez("in.npz", *feed)


def export_training(name):
    network, loss, optimizer, batch = TRAINING[name]()
    network = nn.SequentialCell(network, nn.Sigmoid()) if isinstance(loss, nn.BCELoss) else network
    for weight in network.get_parameters():
        if weight.ndim > 1:
            weight.set_data(ms.Tensor(real(*weight.shape) / np.sqrt(weight.size / weight.shape[0]), ms.float32))
    step = nn.TrainOneStepCell(nn.WithLossCell(network, loss), optimizer(network.trainable_params())).set_train()
    x, labels = map(ms.Tensor, batch)
    ms.export(step, x, labels, file_name="source", file_format="MINDIR")
    losses = [step(x, labels).asnumpy().copy() for _ in range(STEPS)]
    np.savez("steps.npz", x=batch[0], labels=batch[1], losses=losses, prediction=network.set_train(False)(x).asnumpy())


if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU")
    root = Path(sys.argv[1]).resolve()
    for name in sys.argv[2:] or [*INFERENCE, *TRAINING]:
        RNG.seed(0)
        folder = root / f"{'exported' if name in INFERENCE else 'training'}-{name}"
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        (export_inference if name in INFERENCE else export_training)(name)
