"""Trains a two-layer classifier on the GPU to tell which of three rings a point lies on."""

import math

import mstensor as mst

CLASSES, HIDDEN, POINTS, STEPS = 3, 32, 300, 200
LEARNING_RATE = 0.5


def rings(labels: mst.Tensor, seed: int) -> mst.Tensor:
    """A noisy point for each label, on a ring whose radius the label gives."""
    angles = mst.uniform(POINTS, math.pi, seed=seed, device="gpu")
    radii = mst.random_normal(POINTS, 0.1, seed=seed, seed2=1, device="gpu") + labels.astype(mst.float32) * 0.8 + 0.2
    return mst.stack([radii * mst.cos(angles), radii * mst.sin(angles)], axis=1)


def weight(init: mst.InitType, *shape: int) -> mst.Tensor:
    return mst.initialize(shape, init, seed=shape[0], device="gpu")


def logits(weights: list[mst.Tensor], points: mst.Tensor) -> mst.Tensor:
    w1, b1, w2, b2 = weights
    return mst.relu(points @ w1 + b1) @ w2 + b2


def cross_entropy(weights: list[mst.Tensor], points: mst.Tensor, one_hot: mst.Tensor) -> mst.Tensor:
    return -mst.mean(mst.log(mst.sum(mst.softmax(logits(weights, points)) * one_hot, axis=1)))


def main() -> None:
    labels = mst.tensor([i % CLASSES for i in range(POINTS)], mst.int32, device="gpu")
    one_hot = mst.take(mst.eye(CLASSES, device="gpu"), labels, axis=0)
    points = rings(labels, seed=1)
    xavier, zero = mst.InitType.XAVIERUNIFORM, mst.InitType.ZERO
    weights = [weight(xavier, 2, HIDDEN), weight(zero, HIDDEN), weight(xavier, HIDDEN, CLASSES), weight(zero, CLASSES)]

    for step in range(1, STEPS + 1):
        # One evaluation for the whole step lets its elementwise ops fuse.
        with mst.graph_mode():
            loss, grads = mst.value_and_grad(cross_entropy)(weights, points, one_hot)
            loss, *weights = mst.evaluate(loss, *(w - g * LEARNING_RATE for w, g in zip(weights, grads, strict=True)))
        if step % 50 == 0:
            print(f"step {step}: loss {loss:.4f}, {mst.stats().live_bytes} live bytes")

    guesses = mst.argmax(logits(weights, rings(labels, seed=2)), axis=1)
    accuracy, fallbacks = mst.mean(guesses == labels), mst.stats().host_fallbacks
    print(f"accuracy on new points: {accuracy:.3f}, on {accuracy.device} with {fallbacks} host fallbacks")


if __name__ == "__main__":
    main()
