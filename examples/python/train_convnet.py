"""Trains a small convolutional net, with a compiled step, to tell four marks apart. Usage: train_convnet.py [DEVICE]"""

import sys

import mstensor as mst
from mstensor import nn

SIDE, BATCH, STEPS, LEARNING_RATE = 12, 32, 200, 0.1
SHAPES = {"first": (8, 1, 3, 3), "second": (16, 8, 3, 3), "dense": (16, 4)}


def batch(seed: int, device: str) -> tuple[mst.Tensor, mst.Tensor]:
    """Noisy pictures, each of a short stroke somewhere, in the one of four directions that its label gives."""
    labels = mst.arange(BATCH, device=device) % 4
    steps = mst.tensor([[0, 1], [1, 0], [1, 1], [1, -1]], device=device)[labels]
    centres = (mst.uniform((BATCH, 2, 1), SIDE / 2 - 2, seed=seed, device=device) + SIDE / 2).astype(mst.int64)
    points = centres + steps[:, :, None] * mst.arange(-2, 3, device=device)
    pictures = mst.random_normal((BATCH, 1, SIDE, SIDE), 0.3, seed=seed, device=device)
    pictures[mst.arange(BATCH, device=device)[:, None], 0, points[:, 0], points[:, 1]] = 2
    return pictures, labels


def logits(weights: dict[str, mst.Tensor], pictures: mst.Tensor) -> mst.Tensor:
    x = nn.max_pool2d(mst.relu(nn.conv2d(pictures, weights["first"], padding=1)), 2)
    x = mst.relu(nn.conv2d(x, weights["second"], padding=1))
    return x.max(axis=(2, 3)) @ weights["dense"]


@mst.compile
def step(
    weights: dict[str, mst.Tensor], pictures: mst.Tensor, labels: mst.Tensor
) -> tuple[mst.Tensor, dict[str, mst.Tensor]]:
    loss, gradients = mst.value_and_grad(lambda each: nn.cross_entropy(logits(each, pictures), labels))(weights)
    return loss, {name: weights[name] - gradients[name] * LEARNING_RATE for name in weights}


def main(device: str = "gpu") -> None:
    weights = {name: mst.random_normal(shape, 0.2, seed=len(name), device=device) for name, shape in SHAPES.items()}
    for number in range(1, STEPS + 1):
        loss, weights = step(weights, *batch(number, device))
        if number == 1 or number % 50 == 0:
            print(f"step {number}: loss {loss:.4f}")

    pictures, labels = batch(STEPS + 1, device)
    accuracy, fallbacks = (logits(weights, pictures).argmax(axis=1) == labels).mean(), mst.stats().host_fallbacks
    print(f"accuracy on new pictures: {accuracy:.3f}, on {accuracy.device} with {fallbacks} host fallbacks")


if __name__ == "__main__":
    main(*sys.argv[1:])
